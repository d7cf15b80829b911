#include "services/node/lifecycle.h"

#include "lib/log.h"
#include "lib/text.h"
#include "services/node/agent.h"
#include "services/node/base.h"
#include "services/node/warm.h"

#define GATEWAY_PATIENCE SECONDS(60)

typedef int action(struct sandbox *sandbox, struct lineage lineage, struct error *err);

static action activate, confirm, discard, abandon, mourn, miss;

/* An empty cell ignores the input. */
static action *const table[PHASE_COUNT][INPUT_COUNT] = {
    /* clang-format off */
    /*           PLACED    WANT_RUNNING  WANT_DELETED  VM_ENDED  REVOKED */
    [ABSENT]  = {activate, miss,         discard,       NULL,     NULL},
    [RUNNING] = {confirm,  confirm,      discard,       mourn,    abandon},
    /* clang-format on */
};

static const char *const desired_states[INPUT_COUNT] = {
    [WANT_RUNNING] = "running",
    [WANT_DELETED] = "deleted",
};

static int await_network(struct sandbox *sandbox, bool warm, struct lineage lineage,
                         struct bus_event **ready, struct error *err)
{
    const char *vm_id = sandbox->vm->id.text;
    struct publication claimed = {VM_CLAIMED, vm_id, lineage,
                                  MESSAGE(vm_claim, vm_id, sandbox->spec, warm)};

    if (bus_publish_until(claimed, NETWORK_READY, deadline_in(GATEWAY_PATIENCE), ready, err) < 0)
        return fail_context(err, "the node's gateway does not answer");

    const struct network_state *network = (*ready)->body;
    return network->error ? fail(err, EIO, "set up the network: %s", network->error) : 0;
}

static int activate(struct sandbox *sandbox, struct lineage lineage, struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;
    AUTO_EVENT struct bus_event *ready = NULL;
    struct vm *vm = warm_take(spec->source, spec->shape);
    bool warm = vm != NULL;

    if (!warm)
        TRY(base_restore(spec->source, spec->shape, lineage, &vm, err));
    sandbox_take_vm(sandbox, vm);
    TRY(await_network(sandbox, warm, lineage, &ready, err));
    if (agent_refresh(vm, spec->sandbox_id, err) < 0)
        return vm_explain(vm, err);
    sandbox->phase = RUNNING;
    return confirm(sandbox, event_lineage(ready), err);
}

static int confirm(struct sandbox *sandbox, struct lineage lineage, struct error *err UNUSED)
{
    sandbox_report(sandbox, "running", NULL, lineage);
    return 0;
}

static int discard(struct sandbox *sandbox, struct lineage lineage, struct error *err UNUSED)
{
    sandbox_release_vm(sandbox, lineage);
    sandbox_report(sandbox, "deleted", NULL, lineage);
    return 0;
}

static int abandon(struct sandbox *sandbox, struct lineage lineage, struct error *err UNUSED)
{
    log_warning("ending generation %ld of %s, which no longer stands", sandbox->spec->generation,
                sandbox->spec->sandbox_id);
    sandbox_release_vm(sandbox, lineage);
    return 0;
}

static int mourn(struct sandbox *sandbox, struct lineage lineage UNUSED, struct error *err)
{
    return vm_explain(sandbox->vm, err);
}

static int miss(struct sandbox *sandbox UNUSED, struct lineage lineage UNUSED, struct error *err)
{
    return fail(err, ESRCH, "the VM is gone: its node was stopped, or its host restarted");
}

int lifecycle_input_for(const char *desired)
{
    for (int input = 0; input < INPUT_COUNT; input++)
        if (text_equal(desired_states[input], desired))
            return input;
    return -ENOSYS;
}

void lifecycle_step(struct sandbox *sandbox, enum input input, struct lineage lineage)
{
    action *act = table[sandbox->phase][input];
    struct error err;

    if (!act || act(sandbox, lineage, &err) == 0)
        return;
    log_warning("%s failed: %s", sandbox->spec->sandbox_id, err.message);
    sandbox_release_vm(sandbox, lineage);
    sandbox_report(sandbox, "failed", &err, lineage);
}
