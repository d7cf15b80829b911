/* Reaching a port in a guest: as a byte stream, or with an HTTP request, WebSockets included. */
#pragma once

#include "services/api/guest/agent_connection.h"
#include "services/api/http/input.h"

#define AUTO_PORT_CONNECTION AUTO(port_connection_close)

/* A link that has become a connection to a port. */
struct port_connection {
    struct agent_connection link;
    struct id counted_for; /* its sandbox */
    bool delivered; /* close it in good order; otherwise it is reset, which frees it at once */
};

struct proxy_options {
    int64_t port;
    const char *target;            /* the path and query to ask for */
    const char *token_subprotocol; /* one that the client offered and the guest must not see */
    bool shares_origin;            /* with the API, so that the guest's answer must be fenced in */
};

/* Refuses unless a guest may be reached on the port. */
int port_check(struct request *request, int64_t port, struct error *err) MUST_CHECK;
/* Reads such a one from the field `port`. */
int port_read(const struct input *input, int64_t *port, struct error *err) MUST_CHECK;

void port_connection_close(struct port_connection *connection);
int port_connection_open(struct port_connection *connection, struct request *request,
                         const struct target *target, int64_t port, struct error *err) MUST_CHECK;
/* Sends the request with the headers that it has now, and passes the answer back as it comes. */
int proxy_forward(struct request *request, const struct target *target,
                  const struct proxy_options *passage, struct error *err) MUST_CHECK;
