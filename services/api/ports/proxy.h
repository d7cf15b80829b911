/*
 * Connects to a port in a guest, either as a byte stream or to proxy an HTTP request or a
 * WebSocket.
 */
#pragma once

#include "services/api/guest/agent_connection.h"
#include "services/api/http/input.h"

#define AUTO_PORT_CONNECTION AUTO(port_connection_close)

/* An agent connection that has been turned into a byte stream to a port. */
struct port_connection {
    struct agent_connection agent;
    struct id counted_for; /* the sandbox whose connection limit it counts against */
    bool close_gracefully; /* otherwise it is reset, which frees it in the guest at once */
};

struct proxy_options {
    int64_t port;
    const char *target;            /* the path and query to ask for */
    const char *token_subprotocol; /* offered by the client as its token; hidden from the guest */
    bool shares_origin;            /* the response has the API's origin, so it must be sandboxed */
};

/* Refuses the request unless clients may connect to this port number. */
int port_check(struct request *request, int64_t port, struct error *err) MUST_CHECK;
/* Reads and checks the field `port`. */
int port_read(const struct input *input, int64_t *port, struct error *err) MUST_CHECK;

void port_connection_close(struct port_connection *connection);
/* Call port_connection_close even if this fails. */
int port_connection_open(struct port_connection *connection, struct request *request,
                         const struct target *target, int64_t port, struct error *err) MUST_CHECK;
/* Forwards the request with its current headers, and streams the response back. */
int proxy_forward(struct request *request, const struct target *target,
                  const struct proxy_options *options, struct error *err) MUST_CHECK;
