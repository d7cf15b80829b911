/*
 * Divides one API service's capacity among accounts, which are usually organizations. An account
 * may not use more of a resource than remains free. So one account alone can take half, two can
 * take a third each, and a new one always finds some.
 */
#pragma once

#include <stdint.h>

#include "lib/error.h"

enum resource { REQUESTS, MEMORY, EVENT_STREAMS, SNAPSHOT_READS, RESOURCE_COUNT };

/* What one request has reserved. One that is all zeros has no account, and is not limited. */
struct share {
    struct account *account;
    int64_t amounts[RESOURCE_COUNT];
};

/* Reads the capacity from the settings. Call this once, before serving requests. */
void fair_share_start(void);

/*
 * Charges a request to the named account, after releasing what it had under any other. This and
 * share_reserve fail with -EUSERS, and reserve nothing, if the account would exceed its share.
 */
int share_open(struct share *share, const char *account_name, struct error *err) MUST_CHECK;
int share_reserve(struct share *share, enum resource resource, int64_t amount, struct error *err)
    MUST_CHECK;
void share_release(struct share *share, enum resource resource, int64_t amount);
/* Releases everything except the request itself and at most `memory` bytes. */
void share_release_except(struct share *share, int64_t memory);
void share_done(struct share *share);
