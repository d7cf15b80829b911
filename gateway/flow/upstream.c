#include "gateway/flow/upstream.h"

#include <netinet/in.h>

#include "lib/alloc.h"
#include "lib/net/tls.h"
#include "lib/service/settings.h"

#define DIAL_TIMEOUT SECONDS(30) /* shared among the addresses */
#define HANDSHAKE_TIMEOUT SECONDS(30)

static SSL_CTX *context;

int origins_set_up(struct error *err)
{
    const char *more_roots = setting_text(SETTING_UPSTREAM_CA);

    context = tls_context_new(TLS_client_method());
    SSL_CTX_set_default_verify_paths(context);
    if (more_roots && !SSL_CTX_load_verify_file(context, more_roots))
        return fail(err, EINVAL, "--upstream-ca: %s cannot be read as certificates", more_roots);
    return 0;
}

static struct address address_of(const struct flow *flow)
{
    struct address address = {.length = sizeof(struct sockaddr_in)};

    *(struct sockaddr_in *)&address.storage =
        (struct sockaddr_in){AF_INET, htons(flow->port), {htonl(flow->question.address)}};
    return address;
}

int origin_dial(struct flow *flow, struct error *err)
{
    int last_tried = -1;
    struct error denial;

    for (int i = 0; i < flow->candidates.count; i++) {
        if (flow_aim(flow, i, &denial) < 0)
            continue;

        struct address address = address_of(flow);
        int fd;
        if (socket_dial(&address, deadline_in(DIAL_TIMEOUT / flow->candidates.count), &fd, err) ==
            0) {
            flow->origin = stream_new(fd);
            return 0;
        }
        last_tried = i;
    }
    /* A failure to connect says more than the denial of another address. */
    if (last_tried < 0 || flow_aim(flow, last_tried, &denial) < 0)
        *err = denial;
    return failed(err);
}

int origin_open_datagrams(struct flow *flow, struct error *err)
{
    struct address address = address_of(flow);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCKET_FLAGS, 0);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address.storage, address.length) < 0)
        return fail_errno(err, "connect");
    flow->origin = stream_new(take_fd(&fd));
    return 0;
}

int origin_secure(struct flow *flow, const char *host, struct error *err)
{
    flow->origin->deadline = deadline_in(HANDSHAKE_TIMEOUT);
    if (tls_connect(flow->origin, check_allocation(SSL_new(context)), host, err) < 0)
        return fail_context(err, "verify %s", host);
    flow->origin->deadline = NO_DEADLINE;
    return 0;
}
