/*
 * Idempotency-Key. A key stands for a UUID, from which a handler derives the ids of what it makes,
 * so a repeat finds them, however far the first attempt got. No key means a new UUID each time.
 */
#pragma once

#include "services/api/http/request.h"

#define AUTO_IDEMPOTENCY AUTO(idempotency_done)

struct idempotency {
    struct id uuid;
    bool repeated;
    json_t *reply;                /* what the first attempt kept, if anything */
    const struct request *holder; /* set by claim_once */
};

/* Refuses a key that came with another request before. Call it before anything alters the body. */
int idempotency_begin(struct request *request, struct idempotency *claim, struct error *err)
    MUST_CHECK;
/*
 * The same for a request that makes nothing with an id. Returns 1 if it has answered as the first
 * attempt did, having waited for that if need be. On 0 the handler acts, and ends with
 * idempotency_reply, which takes `reply`, keeps it and answers 200. An attempt that fails gives the
 * key back.
 */
int claim_once(struct request *request, struct idempotency *claim, struct error *err) MUST_CHECK;
int idempotency_reply(struct request *request, json_t *reply, struct error *err) MUST_CHECK;
/* Keeps JSON text as the `reply` that a repeat finds, without answering. */
int idempotency_save_reply(struct request *request, const char *json, struct error *err) MUST_CHECK;
void idempotency_done(struct idempotency *claim);
