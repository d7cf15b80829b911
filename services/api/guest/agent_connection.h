/*
 * A connection to a sandbox's agent, through its node, on behalf of one API request. Snapshot
 * services speak the same protocol, so it can also lead to one of those.
 *
 * If the agent reports a failure, these functions refuse the API request with it. A broken
 * connection also refuses the request, and is -ENOLINK. An idle connection is returned to a pool
 * when it is closed, for the next request to the same sandbox.
 */
#pragma once

#include "schemas/codec/frame.h"
#include "services/api/guest/location.h"

#define AUTO_AGENT_CONNECTION AUTO(agent_connection_close)

struct agent_connection {
    struct request *request;
    struct stream *stream;
    char key[128];            /* the sandbox and its generation, which identify it in the pool */
    struct activity activity; /* keeps the sandbox from counting as idle */
    bool to_snapshot;
    bool idle;   /* no reply is outstanding; whoever reads a reply's last frame sets this */
    void *frame; /* the last frame received */
};

/* Each of these three closes the connection first if it is open. */
int agent_connection_open(struct agent_connection *connection, struct request *request,
                          const struct target *target, struct error *err) MUST_CHECK;
/* Connects to the sandbox that the request's path names. */
int agent_connection_open_path(struct agent_connection *connection, struct request *request,
                               struct error *err) MUST_CHECK;
/* Connects to a snapshot service, with a `snapshot_ticket` or a `context_ticket`. Never pooled. */
int agent_connection_open_store(struct agent_connection *connection, struct request *request,
                                const char *address, struct message ticket, struct error *err)
    MUST_CHECK;
void agent_connection_close(struct agent_connection *connection);

int agent_connection_send(struct agent_connection *connection, struct message message,
                          struct error *err) MUST_CHECK;
/* Receives the next frame. After -ETIMEDOUT at the deadline, the connection is still usable. */
int agent_connection_receive(struct agent_connection *connection, int64_t deadline,
                             struct error *err) MUST_CHECK;
/* Receives the next frame of a series of `type`. Sets `*ended` if it is the final `done`. */
int agent_connection_next(struct agent_connection *connection, const struct record_type *type,
                          bool *ended, struct error *err) MUST_CHECK;
/* Sends a message, and receives its reply, which must be one frame of `type`. */
int agent_connection_call(struct agent_connection *connection, struct message message,
                          const struct record_type *type, struct error *err) MUST_CHECK;
/* Waits for `done` without a timeout, for a reply that depends on a program in the guest. */
int agent_connection_wait_done(struct agent_connection *connection, struct error *err) MUST_CHECK;
/* Refuses the request because the last frame violates the protocol. Always returns an error. */
int agent_connection_reject_frame(struct agent_connection *connection, struct error *err);

/* Closes pooled connections that have been unused for too long. */
_Noreturn void agent_connections_expire_loop(void);
