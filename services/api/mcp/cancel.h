/*
 * Lets notifications/cancelled find the tool call that it names. Each client numbers its own
 * requests, so they are told apart by the session id that a client is given when it initializes.
 */
#pragma once

#include "services/api/http/request.h"

#define AUTO_CANCELABLE AUTO(cancelable_done)

struct cancelable {
    struct digest key;
    struct fiber *fiber;
    bool canceled; /* by a notification, so the client is still connected */
};

/* Gives the response a new session id. Nothing is stored about a session. */
void cancel_begin_session(struct request *request);
/* Until cancelable_done, a notification that names this request cancels the calling fiber. */
void cancelable_begin(struct cancelable *call, const struct request *request);
void cancelable_done(struct cancelable *call);
/* Cancels the call with this id in the notification's session, if this process is serving it. */
void cancel_call(const struct request *notification, const json_t *request_id);
