/*
 * Implements the header Idempotency-Key. Each key stands for one UUID, from which a handler derives
 * the ids of what it creates. A repeated request therefore finds them, however far the first
 * attempt got. A request without a key gets a new UUID.
 */
#pragma once

#include "services/api/http/request.h"

#define AUTO_IDEMPOTENCY AUTO(idempotency_done)

struct idempotency {
    struct id uuid;
    bool repeated; /* an earlier request had the same key */
    json_t *reply; /* what that request saved, or NULL */
    /* The request, if idempotency_replay_or_begin has let it act under a key. */
    const struct request *owner;
};

/*
 * Records the request's key, and refuses one that was used for a different request. Call this
 * before anything modifies the body.
 */
int idempotency_begin(struct request *request, struct idempotency *idempotency, struct error *err)
    MUST_CHECK;
/*
 * Like idempotency_begin, for a request that creates nothing with an id. For a repeat, this waits
 * for the first attempt's reply, sends it, and sets `replayed`. Otherwise the handler acts, and
 * ends with idempotency_reply. If it fails instead, the key is released for a retry.
 */
int idempotency_replay_or_begin(struct request *request, struct idempotency *idempotency,
                                bool *replayed, struct error *err) MUST_CHECK;
/* Takes `reply`, saves it for repeats, and sends it with status 200. */
int idempotency_reply(struct request *request, json_t *reply, struct error *err) MUST_CHECK;
/* Saves JSON text as the `reply` that a repeat finds, without sending it. */
int idempotency_save_reply(struct request *request, const char *json, struct error *err) MUST_CHECK;
void idempotency_done(struct idempotency *idempotency);
