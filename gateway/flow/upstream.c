#include "gateway/flow/upstream.h"

#include <netinet/in.h>

#include "lib/alloc.h"
#include "lib/net/tls.h"
#include "lib/service/settings.h"

#define CONNECT_TIMEOUT SECONDS(30) /* divided among the addresses */
#define HANDSHAKE_TIMEOUT SECONDS(30)

static SSL_CTX *tls_context;

int upstream_init(struct error *err)
{
    const char *extra_roots = setting_text(SETTING_UPSTREAM_CA);

    tls_context = tls_context_new(TLS_client_method());
    SSL_CTX_set_default_verify_paths(tls_context);
    if (extra_roots && !SSL_CTX_load_verify_file(tls_context, extra_roots))
        return fail(err, EINVAL, "--upstream-ca: %s cannot be read as certificates", extra_roots);
    return 0;
}

static struct address address_of(const struct flow *flow)
{
    struct address address = {.length = sizeof(struct sockaddr_in)};

    *(struct sockaddr_in *)&address.storage =
        (struct sockaddr_in){AF_INET, htons(flow->port), {htonl(flow->facts.address)}};
    return address;
}

int upstream_connect(struct flow *flow, struct error *err)
{
    int last_tried = -1;
    struct error denial;

    for (int i = 0; i < flow->candidates.count; i++) {
        if (flow_select_address(flow, i, &denial) < 0)
            continue;

        struct address address = address_of(flow);
        int fd;
        if (socket_dial(&address, deadline_in(CONNECT_TIMEOUT / flow->candidates.count), &fd,
                        err) == 0) {
            flow->upstream = stream_new(fd);
            return 0;
        }
        last_tried = i;
    }
    /* If one address was unreachable and another denied, report the failure to connect. */
    if (last_tried < 0 || flow_select_address(flow, last_tried, &denial) < 0)
        *err = denial;
    return failed(err);
}

int upstream_open_udp(struct flow *flow, struct error *err)
{
    struct address address = address_of(flow);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCKET_FLAGS, 0);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address.storage, address.length) < 0)
        return fail_errno(err, "connect");
    flow->upstream = stream_new(take_fd(&fd));
    return 0;
}

int upstream_start_tls(struct flow *flow, const char *host, struct error *err)
{
    flow->upstream->deadline = deadline_in(HANDSHAKE_TIMEOUT);
    if (tls_connect(flow->upstream, check_allocation(SSL_new(tls_context)), host, err) < 0)
        return fail_context(err, "verify %s", host);
    flow->upstream->deadline = NO_DEADLINE;
    return 0;
}
