/*
 * Cancels requests in progress when their API key is revoked, or their sign-in ends or expires.
 * Each API service polls the database for this, so a lost event cannot keep a request alive.
 */
#pragma once

#include <sys/queue.h>

#include "services/api/http/request.h"

#define AUTO_REVOCABLE AUTO(revocable_done)

struct revocable {
    LIST_ENTRY(revocable) link;
    struct request *request;
    struct fiber *fiber;
};

/*
 * Registers the calling fiber's request. If the key in its `key_hash`, which may be set later,
 * stops being valid, then its `is_revoked` is set and the fiber is canceled.
 */
void revocable_start(struct revocable *revocable, struct request *request);
void revocable_done(struct revocable *revocable);

/* Runs as a fiber, and checks all registered requests with one query, twice a second. */
void revocation_watch(void *argument);
