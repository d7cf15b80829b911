/*
 * A session is a process, terminal, port or file watch in a sandbox, which a client can attach to
 * with the session's token. This module stores and loads sessions.
 */
#pragma once

#include "lib/enum.h"
#include "schemas/codec/record.h"
#include "services/api/guest/location.h"
#include "services/api/ports/ingress_revocation.h"

#define AUTO_SESSION AUTO(session_done)

#define SESSION_KINDS(X) \
    X(SESSION_PROCESS, "process") \
    X(SESSION_TERMINAL, "terminal") \
    X(SESSION_PORT, "port") \
    X(SESSION_FILE_WATCH, "file_watch")
enum session_kind { SESSION_NONE, SESSION_KINDS(ENUM_VALUE) };
extern const struct enum_type session_kind_enum;

#define PORT_PROTOCOLS(X) \
    X(PORT_PROTOCOL_HTTP, "http") \
    X(PORT_PROTOCOL_TCP, "tcp")
enum port_protocol { PORT_PROTOCOL_NONE, PORT_PROTOCOLS(ENUM_VALUE) };
extern const struct enum_type port_protocol_enum;

struct session {
    struct id id, sandbox_id;
    enum session_kind kind;
    enum port_protocol protocol; /* this and `port` are set only for a port session */
    int64_t port;
    bool takes_input;    /* the process reads its input from the WebSocket */
    const void *request; /* the frame for the agent; for a process, NULL once it has been sent */
    bool has_timeline;
    int64_t timeline; /* the sandbox's timeline at the first attach */
    bool is_reopened; /* for session_issue: its process is known to exist */
};

/*
 * Stores a session, or gives the existing one with that id a new token. Sets `*view` to a new
 * reference to its JSON form, which includes the token.
 */
int session_issue(struct request *request, const struct session *session, json_t **view,
                  struct error *err) MUST_CHECK;
/* Loads the session that the request's path names. */
int session_load(struct request *request, struct session *session, struct error *err) MUST_CHECK;
/* Also extends the token to the session's whole lifetime, so that the client can reconnect. */
int session_mark_attached(const struct session *session, const struct target *target,
                          struct error *err) MUST_CHECK;
int session_mark_closed(const struct session *session, struct error *err) MUST_CHECK;
/* Returns a watch for ingress_watch_start. It also renews the session while that is in use. */
struct ingress_watch session_ingress_watch(const struct session *session, const char **reason);
void session_done(struct session *session);
