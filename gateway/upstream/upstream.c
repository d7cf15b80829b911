#include "gateway/upstream/upstream.h"

#include <netinet/in.h>

#include "common/security/proxy_password.h"
#include "gateway/policy/host_addresses.h"
#include "gateway/upstream/operator_proxy.h"
#include "gateway/upstream/tunnel.h"
#include "gateway/upstream/verify.h"

#define CONNECT_TIMEOUT SECONDS(30) /* divided among the addresses */
#define HANDSHAKE_TIMEOUT SECONDS(30)
/*
 * The guest's own keepalives end at the gateway. These keep the connection known to any NAT on the
 * way, and find a server that is gone.
 */
#define KEEPALIVE_INTERVAL_S 30
#define KEEPALIVE_COUNT 8

/* Sets `flow->upstream` to a connection towards `target`. It may also be set on failure. */
typedef int dialer(struct flow *flow, const struct endpoint *target, int64_t deadline,
                   struct error *err);

static struct address address_of(const struct endpoint *endpoint)
{
    struct address address = {.length = sizeof(struct sockaddr_in)};

    *(struct sockaddr_in *)&address.storage =
        (struct sockaddr_in){AF_INET, htons(endpoint->port), {htonl(endpoint->address)}};
    return address;
}

struct endpoint upstream_target(const struct flow *flow)
{
    return (struct endpoint){flow->facts.name, flow->facts.address, flow->port};
}

int upstream_blame_proxy(struct flow *flow, struct error *err)
{
    if (flow->proxy_failed || flow->canceled || !flow->verdict.allowed)
        return failed(err);
    flow->proxy_failed = true;
    return fail_context(err, "the upstream proxy");
}

static int dial_directly(struct flow *flow, const struct endpoint *target, int64_t deadline,
                         struct error *err)
{
    struct address address = address_of(target);
    int fd;

    /* The policy may have lost its proxy since the name was left for that to resolve. */
    if (!target->address)
        return fail(err, EHOSTUNREACH, "the name has no address");
    TRY(socket_dial(&address, deadline, &fd, err));
    socket_enable_keepalive(fd, KEEPALIVE_INTERVAL_S, KEEPALIVE_COUNT);
    flow->upstream = stream_new(fd);
    flow->upstream->deadline = deadline;
    return 0;
}

static int resolve_proxy(const struct proxy *proxy, struct resolved_addresses *addresses,
                         struct error *err)
{
    *addresses = (struct resolved_addresses){{proxy->endpoint.address}, 1};
    return *proxy->endpoint.name.text ? resolver_lookup(proxy->endpoint.name.text, addresses, err)
                                      : 0;
}

/* Connects to the first of the proxy's addresses that `dial` can reach, and starts any TLS. */
static int dial_proxy(struct flow *flow, const struct proxy *proxy, dialer *dial, int64_t deadline,
                      struct error *err)
{
    struct endpoint endpoint = proxy->endpoint;
    struct resolved_addresses addresses;

    TRY(resolve_proxy(proxy, &addresses, err));
    for (int i = 0; i < addresses.count; i++) {
        endpoint.address = addresses.items[i];
        if (dial(flow, &endpoint, deadline_in((deadline - now_ms()) / (addresses.count - i)),
                 err) == 0) {
            flow->upstream->deadline = deadline;
            return proxy->uses_tls ? verify_proxy(flow->upstream, proxy, err) : 0;
        }
        release_stream(&flow->upstream);
    }
    return failed(err);
}

/* A guest that could talk to the operator's proxy could ask it for anything. */
static int refuse_operator_proxy(struct flow *flow, const struct endpoint *target,
                                 struct error *err)
{
    const struct proxy *proxy = operator_proxy();
    struct resolved_addresses addresses;

    if (!proxy || proxy->endpoint.port != target->port)
        return 0;
    if (resolve_proxy(proxy, &addresses, err) < 0)
        return upstream_blame_proxy(flow, err);
    for (int i = 0; i < addresses.count; i++)
        if (addresses.items[i] == target->address)
            return flow_deny(flow, "platform (the upstream proxy's address)", err);
    return 0;
}

/* Goes through the operator's proxy, unless there is none for this target. */
static int dial_out(struct flow *flow, const struct endpoint *target, int64_t deadline,
                    struct error *err)
{
    const struct proxy *proxy = operator_proxy_for(target);

    TRY(refuse_operator_proxy(flow, target, err));
    if (!proxy)
        return dial_directly(flow, target, deadline, err);
    if (dial_proxy(flow, proxy, dial_directly, deadline, err) < 0 ||
        tunnel_open(flow->upstream, proxy, target, err) < 0)
        return upstream_blame_proxy(flow, err);
    return 0;
}

/* A policy's proxy is chosen by a user, so the platform's blocks apply to it too. */
static int dial_out_unless_blocked(struct flow *flow, const struct endpoint *target,
                                   int64_t deadline, struct error *err)
{
    const char *blocked = host_find_platform_block(target->address);

    return blocked ? fail(err, EHOSTUNREACH, "it is at a %s address", blocked)
                   : dial_out(flow, target, deadline, err);
}

static int dial_through_policy_proxy(struct flow *flow, const struct endpoint *target,
                                     int64_t deadline, struct error *err)
{
    const struct policy *policy = flow->sandbox->policy;
    /* The policy may be replaced during a wait, so copy the proxy and keep its text. */
    UNUSED json_auto_t *document = json_incref(policy->document);
    const char *sealed = policy->sealed_proxy_password;
    struct proxy proxy = policy->proxy;

    if ((sealed && proxy_password_open(&proxy, flow->sandbox->org_id.text, sealed, err) < 0) ||
        dial_proxy(flow, &proxy, dial_out_unless_blocked, deadline, err) < 0 ||
        tunnel_open(flow->upstream, &proxy, target, err) < 0)
        return upstream_blame_proxy(flow, err);
    return 0;
}

static int dial_forward_proxy(struct flow *flow, const struct endpoint *target, int64_t deadline,
                              struct error *err)
{
    TRY(refuse_operator_proxy(flow, target, err));
    if (dial_proxy(flow, operator_proxy(), dial_directly, deadline, err) < 0)
        return upstream_blame_proxy(flow, err);
    return 0;
}

static int try_candidates(struct flow *flow, dialer *dial, struct error *err)
{
    int last_tried = -1;
    struct error denial;

    flow->upstream_is_verified = false;
    for (int i = 0; i < flow->candidates.count; i++) {
        if (flow_select_address(flow, i, &denial) < 0)
            continue;

        struct endpoint target = upstream_target(flow);
        flow->proxy_failed = false;
        if (dial(flow, &target, deadline_in(CONNECT_TIMEOUT / flow->candidates.count), err) == 0) {
            flow->upstream->deadline = NO_DEADLINE;
            return 0;
        }
        release_stream(&flow->upstream);
        if (!flow->verdict.allowed)
            return failed(err);
        last_tried = i;
    }
    /* If one address was unreachable and another denied, report the failure to connect. */
    if (last_tried < 0 || flow_select_address(flow, last_tried, &denial) < 0)
        *err = denial;
    return failed(err);
}

static bool policy_has_proxy(const struct flow *flow)
{
    return flow->sandbox->policy->proxy.protocol != PROXY_NONE;
}

int upstream_connect(struct flow *flow, struct error *err)
{
    return try_candidates(flow, policy_has_proxy(flow) ? dial_through_policy_proxy : dial_out, err);
}

const struct proxy *upstream_forward_proxy(const struct flow *flow)
{
    struct endpoint target = upstream_target(flow);
    const struct proxy *proxy = policy_has_proxy(flow) ? NULL : operator_proxy_for(&target);

    return proxy && proxy->protocol == PROXY_HTTP && proxy->takes_names ? proxy : NULL;
}

int upstream_connect_to_forward_proxy(struct flow *flow, struct error *err)
{
    return try_candidates(flow, dial_forward_proxy, err);
}

int upstream_open_udp(struct flow *flow, struct error *err)
{
    struct endpoint target = upstream_target(flow);
    struct address address = address_of(&target);

    if (operator_proxy_for(&target))
        return flow_deny(flow, "platform (the upstream proxy carries no UDP)", err);

    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCKET_FLAGS, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address.storage, address.length) < 0)
        return fail_errno(err, "connect");
    flow->upstream = stream_new(take_fd(&fd));
    return 0;
}

int upstream_start_tls(struct flow *flow, const char *protocols, struct error *err)
{
    struct endpoint server = {flow->facts.server_name, flow->facts.address};

    flow->upstream->deadline = deadline_in(HANDSHAKE_TIMEOUT);
    TRY(verify_server(flow->upstream, endpoint_host(&server).text, protocols, err));
    flow->upstream_is_verified = true;
    flow->upstream->deadline = NO_DEADLINE;
    return 0;
}
