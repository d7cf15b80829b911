#include "services/node/lifecycle.h"

#include "lib/log.h"
#include "lib/text.h"
#include "services/node/agent.h"
#include "services/node/capture.h"
#include "services/node/driver.h"
#include "services/node/warm.h"

#define GATEWAY_PATIENCE SECONDS(60)
#define FLUSH_PATIENCE SECONDS(10)
/* A stop keeps nothing but what is flushed. */
#define LAST_FLUSH_PATIENCE MINUTES(2)

typedef int action(struct sandbox *sandbox, struct lineage lineage, struct error *err);

static action activate, replace, run, hold, shelve, finish, discard, abandon, mourn, miss, mend,
    nudge;

/* An empty cell ignores the input. */
static action *const table[INPUT_COUNT][PHASE_COUNT] = {
    /* clang-format off */
    /*                  ABSENT    RUNNING  PAUSED */
    [PLACED]         = {activate, replace, replace},
    [WANT_RUNNING]   = {miss,     run,     run},
    [WANT_PAUSED]    = {miss,     hold,    hold},
    [WANT_SUSPENDED] = {finish,   shelve,  shelve},
    [WANT_STOPPED]   = {finish,   shelve,  shelve},
    [WANT_DELETED]   = {discard,  discard, discard},
    [VM_ENDED]       = {NULL,     mourn,   mourn},
    [REVOKED]        = {NULL,     abandon, abandon},
    [ADOPTED]        = {NULL,     mend,    mend},
    [SILENT]         = {NULL,     nudge,   NULL},
    /* clang-format on */
};

static const char *const desired_states[INPUT_COUNT] = {
    [WANT_RUNNING] = "running", [WANT_PAUSED] = "paused",   [WANT_SUSPENDED] = "suspended",
    [WANT_STOPPED] = "stopped", [WANT_DELETED] = "deleted",
};

static bool wants(const struct sandbox *sandbox, enum input input)
{
    return text_equal(sandbox->spec->desired, desired_states[input]);
}

static int reach(struct sandbox *sandbox, int64_t stopped_us, struct lineage lineage)
{
    sandbox_report(sandbox,
                   (struct sandbox_report){.state = sandbox->spec->desired,
                                           .snapshot_id = sandbox->spec->snapshot_id,
                                           .stopped_us = stopped_us},
                   lineage);
    return 0;
}

/* Returns once the gateway enforces this revision's policy. */
static int await_network(struct sandbox *sandbox, struct vm_claim claim, struct lineage lineage,
                         struct bus_event **ready, struct error *err)
{
    claim.vm_id = sandbox->vm->id.text;
    claim.spec = sandbox->spec;

    struct publication claimed = {VM_CLAIMED, claim.vm_id, lineage, MESSAGE_OF(vm_claim, &claim)};
    int64_t deadline = deadline_in(GATEWAY_PATIENCE);
    const struct network_state *network;

    do {
        if (bus_publish_until(claimed, NETWORK_READY, deadline, ready, err) < 0)
            return fail_context(err, "the node's gateway does not answer");
        network = (*ready)->body;
    } while (network->revision < claim.spec->revision);
    return network->error ? fail(err, EIO, "set up the network: %s", network->error) : 0;
}

/* A guest that does not answer runs all the same. */
static int thaw(struct vm *vm, struct error *err)
{
    struct error unanswered;

    TRY(vm_resume(vm, err));
    if (agent_set_clock(vm, &unanswered) < 0)
        log_warning("%s: %s", vm->id.text, unanswered.message);
    return 0;
}

static int introduce(struct sandbox *sandbox, bool warm, struct lineage lineage,
                     struct bus_event **ready, struct error *err)
{
    if (sandbox->vm->paused)
        TRY(thaw(sandbox->vm, err));
    TRY(await_network(sandbox, (struct vm_claim){.warm = warm}, lineage, ready, err));
    TRY(agent_refresh(sandbox->vm, sandbox->spec->sandbox_id, err));
    return agent_trust(sandbox->vm, (*ready)->body, err);
}

/* Any VM that the sandbox has is kept until the new one is ready, so that a failure costs nothing.
 */
static int activate(struct sandbox *sandbox, struct lineage lineage, struct error *err)
{
    AUTO_EVENT struct bus_event *ready = NULL;
    struct vm *old = sandbox->vm, *new = NULL;
    enum phase old_phase = sandbox->phase;
    int warm;

    TRY(warm = warm_start_vm(sandbox->spec, lineage, &new, err));
    sandbox->phase = ABSENT;
    sandbox_take_vm(sandbox, new);

    bool is_ready = introduce(sandbox, warm, lineage, &ready, err) == 0;
    if (!is_ready && !old)
        return failed(err);
    if (!is_ready)
        vm_explain(new, err);
    sandbox_take_vm(sandbox, is_ready ? new : old);
    sandbox_end_vm(sandbox, is_ready ? old : new, lineage);
    sandbox->phase = is_ready ? RUNNING : old_phase;
    return is_ready ? reach(sandbox, 0, event_lineage(ready)) : failed(err);
}

static int replace(struct sandbox *sandbox, struct lineage lineage, struct error *err)
{
    TRY(vm_pause(sandbox->vm, err));
    return activate(sandbox, lineage, err);
}

/*
 * Unflushed files are in the guest's memory, so only a stop needs the guest to comply. A paused
 * guest was asked before it was paused, but may not have, and so runs once more for a stop.
 */
static int flush(struct sandbox *sandbox, struct error *err)
{
    bool needed = wants(sandbox, WANT_STOPPED) && !sandbox->spec->forced;
    struct vm *vm = sandbox->vm;

    if (needed && vm->paused && !capture_is_written(sandbox->spec->snapshot_id))
        TRY(thaw(vm, err));
    if (vm->paused ||
        agent_flush(vm, deadline_in(needed ? LAST_FLUSH_PATIENCE : FLUSH_PATIENCE), err) == 0)
        return 0;
    if (needed)
        return fail_context(err,
                            "a stop would lose unwritten files (a kill goes ahead regardless)");
    log_warning("%s: %s", vm->id.text, err->message);
    return 0;
}

/* Takes the snapshot that the revision names, if it names one. */
static int take_snapshot(struct sandbox *sandbox, enum event_kind stage, struct lineage lineage,
                         int64_t *stopped_us, struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;
    struct capture_plan plan = {spec->snapshot_id, .disk_only = wants(sandbox, WANT_STOPPED),
                                .resume = wants(sandbox, WANT_RUNNING)};

    if (!plan.snapshot_id)
        return 0;
    TRY(flush(sandbox, err));
    sandbox_save(sandbox);
    if (capture_write(sandbox->vm, &plan, err) < 0 || (plan.resume && thaw(sandbox->vm, err) < 0) ||
        capture_hand_over(plan.snapshot_id, spec->org_id, stage, lineage, err) < 0)
        return fail_context(err, "take a snapshot");
    *stopped_us = plan.stopped_us;
    return 0;
}

static int run(struct sandbox *sandbox, struct lineage lineage, struct error *err)
{
    AUTO_EVENT struct bus_event *ready = NULL;
    int64_t stopped_us = 0;

    TRY(await_network(sandbox, (struct vm_claim){.repeated = true}, lineage, &ready, err));
    if (sandbox->vm->paused)
        TRY(thaw(sandbox->vm, err));
    /* Only a new policy can bring a new authority, and a snapshot must not depend on the guest. */
    if (!sandbox->spec->snapshot_id)
        TRY(agent_trust(sandbox->vm, ready->body, err));
    sandbox->phase = RUNNING;
    TRY(take_snapshot(sandbox, SNAPSHOT_SEALED, lineage, &stopped_us, err));
    return reach(sandbox, stopped_us, lineage);
}

static int hold(struct sandbox *sandbox, struct lineage lineage, struct error *err)
{
    AUTO_EVENT struct bus_event *ready = NULL;

    TRY(await_network(sandbox, (struct vm_claim){.repeated = true}, lineage, &ready, err));
    TRY(flush(sandbox, err));
    TRY(vm_pause(sandbox->vm, err));
    sandbox->phase = PAUSED;
    TRY(take_snapshot(sandbox, SNAPSHOT_SEALED, lineage, &(int64_t){0}, err));
    return reach(sandbox, 0, lineage);
}

static int shelve(struct sandbox *sandbox, struct lineage lineage, struct error *err)
{
    TRY(take_snapshot(sandbox, SNAPSHOT_DURABLE, lineage, &(int64_t){0}, err));
    return discard(sandbox, lineage, err);
}

/* The VM may have gone because an earlier run of this service had all but shelved it. */
static int finish(struct sandbox *sandbox, struct lineage lineage, struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;

    if (!spec->snapshot_id || !capture_is_written(spec->snapshot_id))
        return miss(sandbox, lineage, err);
    TRY(capture_hand_over(spec->snapshot_id, spec->org_id, SNAPSHOT_DURABLE, lineage, err));
    return reach(sandbox, 0, lineage);
}

static int discard(struct sandbox *sandbox, struct lineage lineage, struct error *err UNUSED)
{
    sandbox_release_vm(sandbox, lineage);
    return reach(sandbox, 0, lineage);
}

static int abandon(struct sandbox *sandbox, struct lineage lineage, struct error *err UNUSED)
{
    log_warning("ending generation %ld of %s, which no longer stands", sandbox->spec->generation,
                sandbox->spec->sandbox_id);
    sandbox_release_vm(sandbox, lineage);
    return 0;
}

static int mourn(struct sandbox *sandbox UNUSED, struct lineage lineage UNUSED, struct error *err)
{
    return fail(err, EIO, "the VM has ended");
}

static int miss(struct sandbox *sandbox, struct lineage lineage UNUSED, struct error *err)
{
    const struct sandbox_report *last = sandbox->report;

    if (last && last->error && last->generation == sandbox->spec->generation)
        return fail(err, ESRCH, "%s", last->error);
    return fail(err, ESRCH, "the VM is gone: its node was stopped, or its host restarted");
}

/*
 * Whatever was interrupted is told again, and done again. Until then the guest runs, unless a
 * snapshot that it is about to be shelved with is written: it would do what that does not hold.
 */
static int mend(struct sandbox *sandbox, struct lineage lineage UNUSED, struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;
    bool capturing = spec->snapshot_id && spec->revision > sandbox->report->revision;

    /* The VMM may still be writing for the last run, and answers nothing until it has done. */
    if (capturing) {
        TRY(sandbox->vm->driver->ping(sandbox->vm, CAPTURE_PATIENCE, err));
        capture_discard(spec->snapshot_id);
    }
    if (sandbox->phase == PAUSED ||
        (capturing && !wants(sandbox, WANT_RUNNING) && capture_is_written(spec->snapshot_id)))
        return vm_pause(sandbox->vm, err);
    sandbox->vm->paused = true;
    return thaw(sandbox->vm, err);
}

/* QEMU halts a guest whose write finds the host's disk full, and tries it again when resumed. */
static int nudge(struct sandbox *sandbox, struct lineage lineage UNUSED, struct error *err)
{
    if (!sandbox->vm->paused && sandbox->vm->driver->resume(sandbox->vm, err) < 0)
        log_warning("%s: %s", sandbox->vm->id.text, err->message);
    return 0;
}

int lifecycle_input_for(const char *desired)
{
    for (int input = 0; input < INPUT_COUNT; input++)
        if (text_equal(desired_states[input], desired))
            return input;
    return -ENOSYS;
}

/* Returns the state that a failed action leaves. */
static const char *fall_back(struct sandbox *sandbox, bool may_survive, struct lineage lineage)
{
    struct vm *vm = sandbox->vm;
    struct error err;

    if (may_survive && sandbox->phase == PAUSED && vm_pause(vm, &err) == 0)
        return "paused";
    if (may_survive && sandbox->phase == RUNNING && (!vm->paused || thaw(vm, &err) == 0))
        return "running";
    sandbox_release_vm(sandbox, lineage);
    return "failed";
}

void lifecycle_step(struct sandbox *sandbox, enum input input, struct lineage lineage)
{
    action *act = table[input][sandbox->phase];
    struct error err;

    if (!act || act(sandbox, lineage, &err) == 0)
        return;
    if (sandbox->vm)
        vm_explain(sandbox->vm, &err);
    log_warning("%s failed: %s", sandbox->spec->sandbox_id, err.message);

    bool may_survive = sandbox->vm && !sandbox->vm->end && input != ADOPTED;
    sandbox_report(sandbox,
                   (struct sandbox_report){.state = fall_back(sandbox, may_survive, lineage),
                                           .error_code = "runtime_failure",
                                           .error = err.message},
                   lineage);
}
