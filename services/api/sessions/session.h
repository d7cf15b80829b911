/* Sessions: something in a sandbox that the holder of an attach token may connect to. */
#pragma once

#include "schemas/codec/record.h"
#include "services/api/guest/location.h"
#include "services/api/ports/ingress_revocation.h"

#define AUTO_SESSION AUTO(session_done)

struct session {
    struct id id, sandbox_id;
    struct id kind, protocol;
    int64_t port;
    bool takes_input;    /* a process, from a WebSocket */
    const void *request; /* the frame for the agent; for a process, NULL once it has been sent */
    bool has_timeline;
    int64_t timeline; /* of the sandbox, at the first attach */
};

/*
 * Records a session, or gives the one with that id a new token. `view` gets a new view of it, with
 * its `attach`.
 */
int session_issue(struct request *request, const struct session *session, json_t **view,
                  struct error *err) MUST_CHECK;
/* The one in the request's path. */
int session_load(struct request *request, struct session *session, struct error *err) MUST_CHECK;
/* From now on its token lasts as long as it does, so that a reader can always come back. */
int session_mark_attached(const struct session *session, const struct target *target,
                          struct error *err) MUST_CHECK;
int session_mark_closed(const struct session *session, struct error *err) MUST_CHECK;
/* For ingress_watch_start. It also keeps the session from expiring while it is in use. */
struct ingress_watch session_ingress_watch(const struct session *session, const char **reason);
void session_done(struct session *session);
