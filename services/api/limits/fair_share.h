/*
 * What an API service shares among its callers. No account may hold more of anything than it
 * leaves free, so one alone gets half, two get a third each, and a newcomer finds some.
 */
#pragma once

#include <stdint.h>

#include "lib/error.h"

enum resource { REQUESTS, MEMORY, EVENT_STREAMS, SNAPSHOT_READS, RESOURCE_COUNT };

/* One request's part of an account. All zeros holds nothing, and counts nothing. */
struct holding {
    struct account *account;
    int64_t amounts[RESOURCE_COUNT];
};

void budget_start(void);

/* Counts a request against the named account, and no longer against any other. */
int holding_open(struct holding *holding, const char *account, struct error *err) MUST_CHECK;
/* Fails with -EUSERS, and takes nothing, if the account may not have so much more. */
int holding_take(struct holding *holding, enum resource resource, int64_t amount, struct error *err)
    MUST_CHECK;
void holding_give_back(struct holding *holding, enum resource resource, int64_t amount);
/* Gives back all but the request itself and at most so much memory. */
void holding_keep_only(struct holding *holding, int64_t memory);
void holding_done(struct holding *holding);
