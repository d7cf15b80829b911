/* Sessions: something in a sandbox that the holder of an attach token may connect to. */
#pragma once

#include "schemas/record.h"
#include "services/api/request.h"

#define AUTO_SESSION AUTO(session_done)

struct session {
    struct id id, sandbox_id;
    const void *request; /* the frame that the first attach must send; NULL once one has */
};

/*
 * Records a session, or gives the one with that id a new token. `view` gets a new object with its
 * state, times and `attach`.
 */
int session_issue(struct request *request, const struct session *session, const char *kind,
                  struct message first_frame, json_t **view, struct error *err) MUST_CHECK;
int session_load(const char *id, struct session *session, struct error *err) MUST_CHECK;
/* From now on its token lasts as long as it does, so that a reader can always come back. */
int session_mark_attached(const struct session *session, struct error *err) MUST_CHECK;
int session_mark_closed(const struct session *session, struct error *err) MUST_CHECK;
void session_done(struct session *session);
