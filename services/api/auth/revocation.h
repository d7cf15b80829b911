/*
 * Ending the requests that are under way when their key is revoked, or their sign-in ends or
 * expires. Each API service asks the database, so this depends on no event.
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
 * From now on, the end of the request's `key_hash`, whenever that is set, sets its `is_revoked` and
 * cancels the calling fiber.
 */
void revocable_start(struct revocable *revocable, struct request *request);
void revocable_done(struct revocable *revocable);

/* A fiber's whole life: makes one query for all requests, twice a second. */
void revocation_watch(void *argument);
