#include "gateway/attach.h"

#include "common/keeper_client.h"
#include "gateway/flow/flow_table.h"
#include "gateway/sandbox/synthetic_names.h"
#include "gateway/secrets/credentials.h"
#include "gateway/transport/tcp.h"
#include "gateway/transport/udp.h"

static int start_listening(struct sandbox *sandbox, const char *vm_id, struct error *err)
{
    TRY(keeper_request((struct keeper_call){KEEPER_GATEWAY_SOCKET, MESSAGE(keeper_divert, vm_id),
                                            .fds = &sandbox->sockets},
                       err));
    if (sandbox->sockets.count != GUEST_SOCKET_COUNT)
        return fail(err, EPROTO, "the keeper passed %zu sockets instead of %d",
                    sandbox->sockets.count, GUEST_SOCKET_COUNT);
    sandbox->tcp_acceptor = fiber_start(tcp_accept_loop, sandbox);
    sandbox->udp_receiver = fiber_start(udp_receive_loop, sandbox);
    return 0;
}

static bool has_same_proxy(const struct policy *left, const struct policy *right)
{
    const struct proxy *one = &left->proxy, *other = &right->proxy;

    return one->endpoint.port == other->endpoint.port && one->uses_tls == other->uses_tls &&
           text_equal(endpoint_host(&one->endpoint).text, endpoint_host(&other->endpoint).text) &&
           text_equal(one->username, other->username);
}

int sandbox_attach(struct sandbox *sandbox, const char *vm_id, struct policy *policy,
                   struct error *err)
{
    bool changes_route = sandbox->policy && !has_same_proxy(sandbox->policy, policy);

    release_policy(&sandbox->policy);
    sandbox->policy = policy;
    credentials_remove_unused(sandbox);
    if (changes_route)
        flows_cancel_all(sandbox);
    flows_recheck_policy(sandbox);
    if (sandbox->sockets.count > 0 || start_listening(sandbox, vm_id, err) == 0)
        return 0;
    sandbox_detach(sandbox);
    return failed(err);
}

void sandbox_detach(struct sandbox *sandbox)
{
    fiber_stop(TAKE(sandbox->tcp_acceptor));
    fiber_stop(TAKE(sandbox->udp_receiver));
    flows_cancel_all(sandbox);
    passed_fds_done(&sandbox->sockets);
    release_policy(&sandbox->policy);
    credentials_remove_unused(sandbox);
    synthetic_names_clear(sandbox);
}
