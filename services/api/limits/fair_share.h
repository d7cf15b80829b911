/*
 * What an API service shares among its callers. No account may hold more of anything than it
 * leaves free, so one alone gets half, two get a third each, and a newcomer finds some.
 */
#pragma once

#include <stdint.h>

#include "lib/error.h"

enum resource { REQUESTS, MEMORY, EVENT_STREAMS, SNAPSHOT_READS, RESOURCE_COUNT };

/* One request's part of an account. All zeros holds nothing, and counts nothing. */
struct share {
    struct account *account;
    int64_t amounts[RESOURCE_COUNT];
};

void fair_share_start(void);

/* Counts a request against the named account, and no longer against any other. */
int share_open(struct share *holding, const char *account, struct error *err) MUST_CHECK;
/* Fails with -EUSERS, and takes nothing, if the account may not have so much more. */
int share_reserve(struct share *holding, enum resource resource, int64_t amount, struct error *err)
    MUST_CHECK;
void share_release(struct share *holding, enum resource resource, int64_t amount);
/* Gives back all but the request itself and at most so much memory. */
void share_release_except(struct share *holding, int64_t memory);
void share_done(struct share *holding);
