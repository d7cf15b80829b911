/*
 * A connection through a node to a sandbox's agent, on behalf of one request. Whatever the agent
 * refuses refuses that request; a broken connection does too, and is -ENOLINK. One whose exchange
 * has ended is kept for the next request to the same sandbox.
 */
#pragma once

#include "schemas/codec/frame.h"
#include "services/api/guest/location.h"

#define AUTO_AGENT_CONNECTION AUTO(agent_connection_close)

struct agent_connection {
    struct request *request;
    struct stream *stream;
    char key[128];
    struct activity hold;
    bool to_snapshot;
    bool idle;   /* set by whoever has read the last frame of an answer */
    void *frame; /* the last one received */
};

int agent_connection_open(struct agent_connection *link, struct request *request,
                          const struct target *target, struct error *err) MUST_CHECK;
/* To a snapshot service, with a `snapshot_ticket` or a `context_ticket`. Never kept. */
int agent_connection_open_store(struct agent_connection *link, struct request *request,
                                const char *address, struct message ticket, struct error *err)
    MUST_CHECK;
/* To the sandbox in the request's path, or else the snapshot. */
int agent_connection_open_path(struct agent_connection *link, struct request *request,
                               struct error *err) MUST_CHECK;
void agent_connection_close(struct agent_connection *link);

int agent_connection_send(struct agent_connection *link, struct message message, struct error *err)
    MUST_CHECK;
/* Reads the next frame. -ETIMEDOUT at the deadline leaves the link as it was. */
int agent_connection_receive(struct agent_connection *link, int64_t deadline, struct error *err)
    MUST_CHECK;
/*
 * Reads the next of a series: 1 for a frame of `type`, and 0 for the `done` that ends the answer.
 */
int link_next(struct agent_connection *link, const struct record_type *type, struct error *err)
    MUST_CHECK;
/* Sends a request whose whole answer is one frame of `type`. */
int agent_connection_call(struct agent_connection *link, struct message message,
                          const struct record_type *type, struct error *err) MUST_CHECK;
/* Waits for a `done` that may take as long as a program in the guest likes. */
int agent_connection_wait_done(struct agent_connection *link, struct error *err) MUST_CHECK;
/* Refuses the request because the agent has sent what it should not. */
int agent_connection_reject_frame(struct agent_connection *link, struct error *err);

/* A fiber's whole life: closes kept connections that have not been wanted. */
_Noreturn void agent_connections_expire_loop(void);
