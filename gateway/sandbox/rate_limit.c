#include "gateway/sandbox/sandbox.h"

#include <sys/param.h>

#include "common/keeper_client.h"
#include "gateway/flow/flow.h"
#include "gateway/http/credentials.h"
#include "gateway/sandbox/synthetic_names.h"
#include "gateway/transport/tcp.h"
#include "gateway/transport/udp.h"

#define RATE_LIMIT_INTERVAL_MS 50
#define RATE_LIMIT_BURST 400

static int open_doors(struct sandbox *sandbox, const char *vm_id, struct error *err)
{
    TRY(keeper_request((struct keeper_call){KEEPER_GATEWAY_SOCKET, MESSAGE(keeper_divert, vm_id),
                                            .fds = &sandbox->doors},
                       err));
    if (sandbox->doors.count != DOOR_COUNT)
        return fail(err, EPROTO, "the keeper gave %zu descriptors", sandbox->doors.count);
    sandbox->tcp_porter = fiber_start(tcp_receive_all, sandbox);
    sandbox->udp_porter = fiber_start(udp_receive_all, sandbox);
    return 0;
}

int sandbox_open(struct sandbox *sandbox, const char *vm_id, struct policy *policy,
                 struct error *err)
{
    release_policy(&sandbox->policy);
    sandbox->policy = policy;
    credentials_forget_unused(sandbox);
    flows_reconsider(sandbox);
    if (sandbox->doors.count > 0 || open_doors(sandbox, vm_id, err) == 0)
        return 0;
    sandbox_close(sandbox);
    return failed(err);
}

void sandbox_close(struct sandbox *sandbox)
{
    fiber_stop(TAKE(sandbox->tcp_porter));
    fiber_stop(TAKE(sandbox->udp_porter));
    flows_end(sandbox);
    passed_fds_done(&sandbox->doors);
    release_policy(&sandbox->policy);
    credentials_forget_unused(sandbox);
    names_forget(sandbox);
}

bool allowance_take(struct allowance *allowance)
{
    int64_t now = now_ms(),
            spent_until = MAX(allowance->spent_until_ms, now) + RATE_LIMIT_INTERVAL_MS;

    if (spent_until > now + (int64_t)RATE_LIMIT_BURST * RATE_LIMIT_INTERVAL_MS) {
        allowance->refused++;
        return false;
    }
    allowance->spent_until_ms = spent_until;
    return true;
}
