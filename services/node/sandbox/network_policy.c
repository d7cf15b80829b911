#include "services/node/sandbox/network_policy.h"

#include <sys/param.h>

#include "common/network/policy.h"
#include "lib/log.h"
#include "lib/text.h"
#include "services/node/vm/agent.h"

#define CONNECT_TIMEOUT SECONDS(60)
/* The time allowed for the gateway to notice that a policy has expired, or to reply. */
#define GATEWAY_MARGIN SECONDS(3)

void network_policy_track(struct sandbox *sandbox, const struct sandbox_spec *next)
{
    if (sandbox->spec && text_equal(sandbox->spec->network_policy, next->network_policy))
        return;
    sandbox->policy_revision = next->revision;
    sandbox->old_policy_expires_at = deadline_in(POLICY_LEASE);
    sandbox->network_pending = true;
}

static int await_gateway(struct sandbox *sandbox, struct vm_claim claim, int64_t deadline,
                         struct trace_context trace, struct bus_event **ready, struct error *err)
{
    claim.vm_id = sandbox->vm->id.text;
    claim.spec = sandbox->spec;

    struct publication claimed = {VM_CLAIMED, claim.vm_id, trace, MESSAGE_OF(vm_claim, &claim)};
    const struct network_state *network;

    do {
        if (bus_publish_until(claimed, NETWORK_READY, deadline, ready, err) < 0)
            return fail_context(err, "the node's gateway does not answer");
        network = (*ready)->body;
    } while (network->revision < claim.spec->revision);
    return network->error ? fail(err, EIO, "set up the network: %s", network->error) : 0;
}

int network_policy_apply(struct sandbox *sandbox, bool warm, struct trace_context trace,
                         struct bus_event **ready, struct error *err)
{
    return await_gateway(sandbox, (struct vm_claim){.warm = warm}, deadline_in(CONNECT_TIMEOUT),
                         trace, ready, err);
}

static int try_update(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    int64_t deadline = MAX(sandbox->old_policy_expires_at, now_ms()) + GATEWAY_MARGIN;
    AUTO_EVENT struct bus_event *ready = NULL;

    TRY(await_gateway(sandbox, (struct vm_claim){.repeated = true}, deadline, trace, &ready, err));
    /* A paused guest cannot install the CA, and an unresponsive one must not delay a snapshot. */
    if (sandbox->vm->paused || sandbox_is_capturing(sandbox))
        return 0;
    TRY(agent_install_ca(sandbox->vm, ready->body, err));
    sandbox->network_pending = false;
    return 0;
}

int network_policy_update(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    int result = sandbox->network_pending ? try_update(sandbox, trace, err) : 0;

    if (result == 0 || result == -ECANCELED)
        return result;
    log_warning("the network policy of %s: %s", sandbox->spec->sandbox_id, err->message);
    return 0;
}
