/*
 * Idempotency-Key. A key stands for a UUID, from which a handler derives the ids of what it makes,
 * so a repeat finds them, however far the first attempt got. No key means a new UUID each time.
 */
#pragma once

#include "services/api/request.h"

#define AUTO_CLAIM AUTO(claim_done)

struct claim {
    struct id uuid;
    bool repeated;
    json_t *reply; /* what the first attempt answered, if it used claim_reply */
};

/* Refuses a key that came with another request before. Call it before anything alters the body. */
int claim_take(struct request *request, struct claim *claim, struct error *err) MUST_CHECK;
/* For a request that makes nothing with an id: keeps `reply`, which it takes, and answers 200. */
int claim_reply(struct request *request, json_t *reply, struct error *err) MUST_CHECK;
/* Answers as the first attempt did, if that got so far. */
bool claim_replay(struct request *request, const struct claim *claim);
void claim_done(struct claim *claim);
