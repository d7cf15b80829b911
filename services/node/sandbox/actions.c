#include "services/node/sandbox/actions.h"

#include "lib/log.h"
#include "services/node/sandbox/network_policy.h"
#include "services/node/sandbox/report.h"
#include "services/node/sandbox/vm_record.h"
#include "services/node/snapshot/capture.h"
#include "services/node/snapshot/salvage.h"
#include "services/node/space/free_space.h"
#include "services/node/start/boot.h"
#include "services/node/start/stage.h"
#include "services/node/start/warm_pool.h"
#include "services/node/vm/agent.h"
#include "services/node/vm/vmm.h"

#define UPLOAD_RETRY_MS SECONDS(5)
#define STORAGE_POLL_MS 250
#define FLUSH_TIMEOUT SECONDS(10)
/* A stop keeps only what the guest has flushed, so it waits longer. */
#define STOP_FLUSH_TIMEOUT MINUTES(2)

static int report_success(struct sandbox *sandbox, int64_t stopped_us, struct trace_context trace)
{
    sandbox_report(sandbox,
                   (struct sandbox_report){.state = sandbox->spec->desired,
                                           .snapshot_id = sandbox->spec->snapshot_id,
                                           .stopped_us = stopped_us},
                   trace);
    return 0;
}

/*
 * Connects a new VM to the network, and gives its guest the sandbox's identity. A primed guest is
 * already running and has answered before, so its refresh overlaps the gateway's work and the
 * scheduler's commit. `refresh` is then left open, for finish_primed_guest.
 */
static int initialize_guest(struct sandbox *sandbox, bool warm, struct trace_context trace,
                            struct bus_event **ready, struct agent_call *refresh, struct error *err)
{
    struct vm *vm = sandbox->vm;
    bool is_primed = warm && !vm->paused;

    if (vm->paused)
        TRY(vm_resume_and_thaw(vm, err));
    if (is_primed)
        TRY(agent_refresh(vm, sandbox->spec->sandbox_id, refresh, err));
    TRY(network_policy_apply(sandbox, warm, trace, ready, err));
    if (is_primed)
        return 0;
    TRY(agent_refresh(vm, sandbox->spec->sandbox_id, refresh, err));
    TRY(agent_await_refresh(vm, refresh, err));
    TRY(agent_install_ca(vm, (*ready)->body, err));
    if (!warm && sandbox->spec->source_type == SNAPSHOT_TYPE_DISK)
        TRY(vm_try_start_script(vm, err));
    return 0;
}

/* Completes initialize_guest for a primed guest. */
static int finish_primed_guest(struct sandbox *sandbox, const struct network_state *network,
                               struct agent_call *refresh, struct error *err)
{
    sandbox->network_pending = network->authority != NULL;
    TRY(agent_await_refresh(sandbox->vm, refresh, err));
    TRY(agent_install_ca(sandbox->vm, network, err));
    sandbox->network_pending = false;
    return 0;
}

/* Gives the sandbox a new VM. Any old one is kept until then, so that a failure changes nothing. */
static int start_vm(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    AUTO_EVENT struct bus_event *ready = NULL;
    AUTO_AGENT_CALL struct agent_call refresh = {0};
    struct vm *old_vm = sandbox->vm, *new_vm = NULL;
    enum phase old_phase = sandbox->phase;
    bool warm;

    TRY(warm_pool_get_vm(sandbox->spec, trace, &new_vm, &warm, err));
    sandbox->phase = PHASE_NO_VM;
    sandbox_attach_vm(sandbox, new_vm);

    bool is_ready = initialize_guest(sandbox, warm, trace, &ready, &refresh, err) == 0;
    if (!is_ready && !old_vm)
        return failed(err);
    if (!is_ready) {
        vm_explain_failure(new_vm, err);
        sandbox_attach_vm(sandbox, old_vm);
        sandbox_destroy_vm(sandbox, new_vm, trace);
        sandbox->phase = old_phase;
        return failed(err);
    }
    sandbox->phase = PHASE_RUNNING;
    sandbox->network_pending = false;
    if (old_vm)
        vm_disconnect(old_vm);
    report_success(sandbox, 0, event_trace_context(ready));
    /* Clients wait for the flush below, so none reaches a guest that is yet to be refreshed. */
    if (refresh.stream && finish_primed_guest(sandbox, ready->body, &refresh, err) < 0 &&
        err->code != ECANCELED)
        log_warning("%s: %s", sandbox->spec->sandbox_id, err->message);
    vm_record_flush_first(new_vm);
    /*
     * This comes last, so that one of the two VMs has a durable record whenever the host may die.
     */
    sandbox_destroy_vm(sandbox, old_vm, trace);
    return 0;
}

/* Rolls the sandbox back to a snapshot. */
static int replace_vm(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    TRY(stage_complete(sandbox->vm, err));
    TRY(vm_pause(sandbox->vm, err));
    return start_vm(sandbox, trace, err);
}

/*
 * Asks the guest to flush its files. Only a stop fails if it does not, because every other snapshot
 * includes the memory that holds them. A paused guest may have ignored the flush before its pause,
 * so a stop resumes it to ask again.
 */
static int flush_guest(struct sandbox *sandbox, struct error *err)
{
    bool is_required = sandbox->spec->desired == STATE_STOPPED && !sandbox->spec->forced;
    struct vm *vm = sandbox->vm;

    /* A VMM that is waiting for a download could be neither flushed nor paused. */
    TRY(stage_complete(vm, err));
    if (is_required && vm->paused && !capture_is_written(sandbox->spec->snapshot_id))
        TRY(vm_resume_and_thaw(vm, err));
    /* Programs that went on writing would prolong the flush, and could use up the store. */
    if (is_required)
        agent_freeze(vm);
    /*
     * A guest whose writes are blocked cannot flush, so do not wait for it unless that is required.
     */
    if (vm->paused || (!is_required && space_block_reason(vm)) ||
        agent_flush(vm, deadline_in(is_required ? STOP_FLUSH_TIMEOUT : FLUSH_TIMEOUT), err) == 0)
        return 0;
    if (is_required)
        return fail_context(err,
                            "a stop would lose unwritten files (a kill goes ahead regardless)");
    log_warning("%s: %s", vm->id.text, err->message);
    return 0;
}

/*
 * Takes the snapshot that the spec names, if any, and waits until it is sealed or durable. The VMM
 * is called from snapshot/capture.c, through vm/driver.h.
 */
static int take_snapshot(struct sandbox *sandbox, enum event_kind until, struct trace_context trace,
                         int64_t *stopped_us, struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;
    struct capture_plan plan = {spec->snapshot_id, .disk_only = spec->desired == STATE_STOPPED,
                                .resume = spec->desired == STATE_RUNNING};

    if (!plan.snapshot_id)
        return 0;
    TRY(flush_guest(sandbox, err));
    sandbox_save_record(sandbox);
    if (capture_write(sandbox->vm, &plan, err) < 0 ||
        capture_submit(plan.snapshot_id, spec->org_id, until, trace, err) < 0)
        return fail_context(err, "take a snapshot");
    *stopped_us = plan.stopped_us;
    return 0;
}

/* Resumes the VM if it is paused. A checkpoint and a change of network policy also come here. */
static int run_vm(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    int64_t stopped_us = 0;

    if (sandbox->vm->paused)
        TRY(vm_resume_and_thaw(sandbox->vm, err));
    TRY(network_policy_update(sandbox, trace, err));
    sandbox->phase = PHASE_RUNNING;
    TRY(take_snapshot(sandbox, SNAPSHOT_SEALED, trace, &stopped_us, err));
    return report_success(sandbox, stopped_us, trace);
}

static int pause_vm(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    TRY(network_policy_update(sandbox, trace, err));
    TRY(space_check_pause(sandbox->vm, err));
    TRY(flush_guest(sandbox, err));
    agent_freeze(sandbox->vm);
    TRY(vm_pause(sandbox->vm, err));
    sandbox->phase = PHASE_PAUSED;
    TRY(take_snapshot(sandbox, SNAPSHOT_SEALED, trace, &(int64_t){0}, err));
    return report_success(sandbox, 0, trace);
}

/*
 * A suspend saves the disk and memory, and a stop only the disk. The VM is destroyed only once the
 * snapshot is in object storage.
 */
static int suspend_or_stop_vm(struct sandbox *sandbox, struct trace_context trace,
                              struct error *err)
{
    if (take_snapshot(sandbox, SNAPSHOT_DURABLE, trace, &(int64_t){0}, err) < 0) {
        /* A stop freezes the guest's programs well before it pauses the VM. */
        if (sandbox->spec->desired == STATE_STOPPED && !sandbox->vm->paused && !sandbox->vm->end)
            agent_thaw(sandbox->vm);
        return failed(err);
    }
    sandbox_release_vm(sandbox, trace);
    return report_success(sandbox, 0, trace);
}

/*
 * Answers a spec for a sandbox that has no VM, with the reason why the VM ended if that is known.
 */
static int report_no_vm(struct sandbox *sandbox, struct trace_context trace)
{
    const struct sandbox_report *last = sandbox->report;

    if (last && last->error && !sandbox_state_has_vm(last->state) &&
        last->generation == sandbox->spec->generation)
        sandbox_report(sandbox, *last, trace);
    else
        sandbox_report(sandbox,
                       (struct sandbox_report){
                           .state = STATE_FAILED,
                           .error_code = RUNTIME_FAILURE,
                           .error = "the VM is gone: its node was stopped, or its host restarted",
                           .vm_end = vm_end_name(VM_END_HOST)},
                       trace);
    return 0;
}

/* Completes a suspend or stop whose snapshot was written by an earlier instance of this service. */
static int finish_upload(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;

    if (!spec->snapshot_id || !capture_is_written(spec->snapshot_id))
        return report_no_vm(sandbox, trace);
    /* The snapshot may be the only copy of the sandbox, so this retries until it is canceled. */
    while (capture_submit(spec->snapshot_id, spec->org_id, SNAPSHOT_DURABLE, trace, err) < 0) {
        if (fiber_sleep(UPLOAD_RETRY_MS) < 0)
            return failed(err);
        log_warning("upload %s: %s", spec->snapshot_id, err->message);
    }
    return report_success(sandbox, 0, trace);
}

static int destroy_vm(struct sandbox *sandbox, struct trace_context trace)
{
    sandbox_release_vm(sandbox, trace);
    return report_success(sandbox, 0, trace);
}

/* Ends a superseded VM. Its disk is saved, because it may have the only copy of a file. */
static int revoke_vm(struct sandbox *sandbox, struct trace_context trace)
{
    struct error err;

    log_warning("ending generation %ld of %s, which has been revoked", sandbox->spec->generation,
                sandbox->spec->sandbox_id);
    sandbox->phase = PHASE_NO_VM;
    if (salvage_disk(sandbox->vm, sandbox->spec, NULL, &err) < 0)
        log_warning("%s: %s", sandbox->spec->sandbox_id, err.message);
    sandbox_release_vm(sandbox, trace);
    return 0;
}

/*
 * Puts an adopted VM into a known state. The scheduler will repeat any spec that was interrupted.
 * Until then the guest runs, unless it should be paused, or the snapshot for a pause, suspend or
 * stop is already written. In that case, whatever the guest did would be missing from the snapshot.
 */
static int recover_adopted_vm(struct sandbox *sandbox, struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;
    bool capturing = sandbox_is_capturing(sandbox);

    /* A VMM that is waiting for a download may be unable to answer. */
    while (!sandbox->vm->end && vm_storage_wait(sandbox->vm))
        if (fiber_sleep(STORAGE_POLL_MS) < 0)
            return fail(err, ECANCELED, "interrupted while the VM waits for its snapshot");
    if (sandbox->vm->end)
        return 0;
    /*
     * The VMM may still be capturing for the previous instance, and answers only once it is done.
     */
    if (capturing) {
        TRY(sandbox->vm->driver->ping(sandbox->vm, CAPTURE_TIMEOUT, err));
        capture_discard(spec->snapshot_id);
    }
    if (sandbox->phase == PHASE_PAUSED ||
        (capturing && spec->desired != STATE_RUNNING && capture_is_written(spec->snapshot_id)))
        return vm_pause(sandbox->vm, err);
    sandbox->vm->paused = true;
    return vm_resume_and_thaw(sandbox->vm, err);
}

/* QEMU halts a guest if a write finds the host's disk full, and retries the write when resumed. */
static int resume_halted_vm(struct sandbox *sandbox, struct error *err)
{
    if (!sandbox->vm->paused && sandbox->vm->driver->resume(sandbox->vm, err) < 0)
        log_warning("%s: %s", sandbox->vm->id.text, err->message);
    return 0;
}

int sandbox_perform_action(struct sandbox *sandbox, enum action action, struct trace_context trace,
                           struct error *err)
{
    switch (action) {
    case ACTION_START_VM:
        return start_vm(sandbox, trace, err);
    case ACTION_REPLACE_VM:
        return replace_vm(sandbox, trace, err);
    case ACTION_RUN_VM:
        return run_vm(sandbox, trace, err);
    case ACTION_PAUSE_VM:
        return pause_vm(sandbox, trace, err);
    case ACTION_SUSPEND_VM:
    case ACTION_STOP_VM:
        return suspend_or_stop_vm(sandbox, trace, err);
    case ACTION_FINISH_UPLOAD:
        return finish_upload(sandbox, trace, err);
    case ACTION_DESTROY_VM:
        return destroy_vm(sandbox, trace);
    case ACTION_REVOKE_VM:
        return revoke_vm(sandbox, trace);
    case ACTION_FAIL_VM_ENDED:
        /* sandbox_handle_failure salvages the disk, and reports how the VM ended. */
        return fail(err, EIO, "the VM has ended");
    case ACTION_REPORT_NO_VM:
        return report_no_vm(sandbox, trace);
    case ACTION_RECOVER_ADOPTED_VM:
        return recover_adopted_vm(sandbox, err);
    case ACTION_RESUME_HALTED_VM:
        return resume_halted_vm(sandbox, err);
    case ACTION_UPDATE_NETWORK:
        return network_policy_update(sandbox, trace, err);
    case ACTION_NONE:
    case ACTION_COUNT:
        break;
    }
    abort();
}
