#include "guest/agent/system/ports.h"

#include "lib/list.h"
#include "lib/net/socket.h"
#include "schemas/guest.h"

#define CONNECT_TIMEOUT SECONDS(30)

static int connect_locally(int port, int *fd, struct error *err)
{
    for (const char *const *host = TEXTS("127.0.0.1", "::1", GUEST_ADDRESS); *host; host++) {
        struct address address;

        if (address_parse(&address, *host, port, err) == 0 &&
            socket_dial(&address, deadline_in(CONNECT_TIMEOUT), fd, err) == 0)
            return 0;
    }
    return fail(err, ECONNREFUSED, "port %d is not open: nothing in the sandbox listens on it",
                port);
}

int serve_port_connect(struct call *call, struct error *err)
{
    const struct port_connect *request = call->request;
    int fd;

    if (request->port < 1 || request->port > UINT16_MAX || request->port == AGENT_PORT)
        return fail(err, EACCES, "port %ld cannot be reached from outside", request->port);
    TRY(connect_locally((int)request->port, &fd, err));

    AUTO_STREAM struct stream *service = stream_new(fd);
    TRY(call_send_done(call, 0, err));
    stream_relay(call->stream, service);
    /* Both directions have closed, so no further frame can be sent. */
    return 0;
}
