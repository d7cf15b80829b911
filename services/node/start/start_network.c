#include "services/node/start/start_network.h"

#include "common/storage/store.h"
#include "lib/text.h"
#include "services/node/host/node.h"
#include "services/node/vm/agent.h"

#define REPLY_TIMEOUT SECONDS(60)
#define RENEWAL_INTERVAL SECONDS(1)

static struct sandbox_spec spec_of(const struct start_network *network)
{
    const struct start_policy *policy = network->policy->body;

    return (struct sandbox_spec){
        .sandbox_id = policy->snapshot_id,
        .org_id = policy->org_id,
        .revision = 1,
        .incarnation = node.instance_id.text,
        .desired = STATE_RUNNING,
        .source = policy->snapshot_id,
        .shape = &network->vm->shape,
        .network_policy = policy->network_policy,
    };
}

/* The node's reports list only sandboxes, so the gateway keeps this VM while the claim repeats. */
static void renew_claim(void *argument)
{
    const struct start_network *network = argument;
    struct sandbox_spec spec = spec_of(network);
    struct vm_claim claim = {network->vm->id.text, &spec, .repeated = true};

    while (fiber_sleep(RENEWAL_INTERVAL) == 0)
        bus_publish(
            (struct publication){VM_CLAIMED, claim.vm_id, .body = MESSAGE_OF(vm_claim, &claim)});
}

static int find_policy(struct vm *vm, struct bus_event **policy, struct error *err)
{
    const char *disk_id = vm->snapshot_id.text;
    struct publication query = {START_POLICY_WANTED, disk_id,
                                .body = MESSAGE(start_policy, disk_id)};

    if (text_after(disk_id, TEMPLATE_PREFIX) || !agent_has_start_script(vm))
        return 0;
    return bus_publish_until(query, START_POLICY_FOUND, deadline_in(REPLY_TIMEOUT), policy, err);
}

int start_network_connect(struct start_network *network, struct vm *vm, struct error *err)
{
    AUTO_EVENT struct bus_event *ready = NULL;

    TRY(find_policy(vm, &network->policy, err));
    if (!network->policy || !((const struct start_policy *)network->policy->body)->network_policy)
        return 0;
    network->vm = vm;
    network->renewer = fiber_start(renew_claim, network);

    struct sandbox_spec spec = spec_of(network);
    struct vm_claim claim = {vm->id.text, &spec, .repeated = true};
    TRY(bus_publish_until(
        (struct publication){VM_CLAIMED, claim.vm_id, .body = MESSAGE_OF(vm_claim, &claim)},
        NETWORK_READY, deadline_in(REPLY_TIMEOUT), &ready, err));

    const struct network_state *state = ready->body;
    if (state->error)
        return fail(err, EIO, "set up the network: %s", state->error);
    /* This sets the clock, by which certificates are checked. */
    agent_thaw(vm);
    return agent_install_ca(vm, state, err);
}

void start_network_done(struct start_network *network)
{
    fiber_stop(network->renewer);
    release_event(&network->policy);
    if (network->vm)
        bus_publish((struct publication){VM_RELEASED, network->vm->id.text,
                                         .body = MESSAGE(vm_release, network->vm->id.text)});
}
