#include "services/node/sandbox/actions.h"

#include "lib/log.h"
#include "lib/text.h"
#include "services/node/sandbox/network_policy.h"
#include "services/node/sandbox/vm_record.h"
#include "services/node/snapshot/capture.h"
#include "services/node/snapshot/salvage.h"
#include "services/node/start/warm_pool.h"
#include "services/node/vm/agent.h"
#include "services/node/vm/driver.h"

#define RUNTIME_FAILURE "runtime_failure"
#define UPLOAD_RETRY_MS SECONDS(5)
#define FLUSH_TIMEOUT SECONDS(10)
/* A stop keeps nothing but what is flushed. */
#define LAST_FLUSH_TIMEOUT MINUTES(2)

typedef int action(struct sandbox *sandbox, struct trace_context trace, struct error *err);

static action start_vm, replace_vm, run_vm, pause_vm, suspend_or_stop_vm, finish_upload, destroy_vm,
    revoke_vm, fail_vm_ended, report_no_vm, recover_adopted_vm, resume_halted_vm;

/* An empty cell ignores the input. */
static action *const table[INPUT_COUNT][PHASE_COUNT] = {
    /* clang-format off */
    /*                  ABSENT    RUNNING  PAUSED */
    [INPUT_PLACED]         = {start_vm, replace_vm, replace_vm},
    [INPUT_RUN]   = {report_no_vm,     run_vm,     run_vm},
    [INPUT_PAUSE]    = {report_no_vm,     pause_vm,    pause_vm},
    [INPUT_SUSPEND] = {finish_upload,   suspend_or_stop_vm,  suspend_or_stop_vm},
    [INPUT_STOP]   = {finish_upload,   suspend_or_stop_vm,  suspend_or_stop_vm},
    [INPUT_DELETE]   = {destroy_vm,  destroy_vm, destroy_vm},
    [INPUT_VM_ENDED]       = {NULL,     fail_vm_ended,   fail_vm_ended},
    [INPUT_REVOKED]        = {NULL,     revoke_vm, revoke_vm},
    [INPUT_ADOPTED]        = {NULL,     recover_adopted_vm,    recover_adopted_vm},
    [INPUT_GUEST_UNRESPONSIVE]         = {NULL,     resume_halted_vm,   NULL},
    [INPUT_NETWORK_READY] = {NULL,   network_policy_update, NULL},
    /* clang-format on */
};

static const enum sandbox_state desired_states[INPUT_COUNT] = {
    [INPUT_RUN] = STATE_RUNNING,  [INPUT_PAUSE] = STATE_PAUSED,   [INPUT_SUSPEND] = STATE_SUSPENDED,
    [INPUT_STOP] = STATE_STOPPED, [INPUT_DELETE] = STATE_DELETED,
};

static bool wants(const struct sandbox *sandbox, enum input input)
{
    return sandbox->spec->desired == desired_states[input];
}

static int report_success(struct sandbox *sandbox, int64_t stopped_us, struct trace_context trace)
{
    sandbox_report(sandbox,
                   (struct sandbox_report){.state = sandbox->spec->desired,
                                           .snapshot_id = sandbox->spec->snapshot_id,
                                           .stopped_us = stopped_us},
                   trace);
    return 0;
}

/* A guest that does not answer runs all the same. */
static int thaw(struct vm *vm, struct error *err)
{
    TRY(vm_resume(vm, err));
    agent_thaw(vm);
    return 0;
}

static int initialize_guest(struct sandbox *sandbox, bool warm, struct trace_context trace,
                            struct bus_event **ready, struct error *err)
{
    if (sandbox->vm->paused)
        TRY(thaw(sandbox->vm, err));
    TRY(network_policy_apply(sandbox, warm, trace, ready, err));
    TRY(agent_refresh(sandbox->vm, sandbox->spec->sandbox_id, err));
    return agent_install_ca(sandbox->vm, (*ready)->body, err);
}

/* Any VM that the sandbox has is kept until the new one is ready, so that a failure costs nothing.
 */
static int start_vm(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    AUTO_EVENT struct bus_event *ready = NULL;
    struct vm *old_vm = sandbox->vm, *new_vm = NULL;
    enum phase old_phase = sandbox->phase;
    int warm;

    TRY(warm = warm_pool_get_vm(sandbox->spec, trace, &new_vm, err));
    sandbox->phase = PHASE_NO_VM;
    sandbox_attach_vm(sandbox, new_vm);

    bool is_ready = initialize_guest(sandbox, warm, trace, &ready, err) == 0;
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
    vm_record_flush_first(new_vm);
    /* Last, so that whenever this service or its host dies, one of the two VMs has a record. */
    sandbox_destroy_vm(sandbox, old_vm, trace);
    return 0;
}

static int replace_vm(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    TRY(vm_pause(sandbox->vm, err));
    return start_vm(sandbox, trace, err);
}

/*
 * Unflushed files are in the guest's memory, so only a stop needs the guest to comply. A paused
 * guest was asked before it was paused, but may not have, and so runs once more for a stop.
 */
static int flush_guest(struct sandbox *sandbox, struct error *err)
{
    bool is_required = wants(sandbox, INPUT_STOP) && !sandbox->spec->forced;
    struct vm *vm = sandbox->vm;

    if (is_required && vm->paused && !capture_is_written(sandbox->spec->snapshot_id))
        TRY(thaw(vm, err));
    /* A guest whose writes are held cannot comply, and its agent would wait for as long. */
    if (vm->paused || (!is_required && space_block_reason(vm)) ||
        agent_flush(vm, deadline_in(is_required ? LAST_FLUSH_TIMEOUT : FLUSH_TIMEOUT), err) == 0)
        return 0;
    if (is_required)
        return fail_context(err,
                            "a stop would lose unwritten files (a kill goes ahead regardless)");
    log_warning("%s: %s", vm->id.text, err->message);
    return 0;
}

/* Takes the snapshot that the revision names, if it names one. */
static int take_snapshot(struct sandbox *sandbox, enum event_kind stage, struct trace_context trace,
                         int64_t *stopped_us, struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;
    struct capture_plan plan = {spec->snapshot_id, .disk_only = wants(sandbox, INPUT_STOP),
                                .resume = wants(sandbox, INPUT_RUN)};

    if (!plan.snapshot_id)
        return 0;
    TRY(flush_guest(sandbox, err));
    sandbox_save_record(sandbox);
    if (capture_write(sandbox->vm, &plan, err) < 0 ||
        capture_submit(plan.snapshot_id, spec->org_id, stage, trace, err) < 0)
        return fail_context(err, "take a snapshot");
    *stopped_us = plan.stopped_us;
    return 0;
}

static int run_vm(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    int64_t stopped_us = 0;

    if (sandbox->vm->paused)
        TRY(thaw(sandbox->vm, err));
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

static int suspend_or_stop_vm(struct sandbox *sandbox, struct trace_context trace,
                              struct error *err)
{
    TRY(take_snapshot(sandbox, SNAPSHOT_DURABLE, trace, &(int64_t){0}, err));
    return destroy_vm(sandbox, trace, err);
}

/* The VM may have gone because an earlier run of this service had all but shelved it. */
static int finish_upload(struct sandbox *sandbox, struct trace_context trace, struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;

    if (!spec->snapshot_id || !capture_is_written(spec->snapshot_id))
        return report_no_vm(sandbox, trace, err);
    /* That snapshot may be all that there is of the sandbox, so this never gives up. */
    while (capture_submit(spec->snapshot_id, spec->org_id, SNAPSHOT_DURABLE, trace, err) < 0) {
        if (fiber_sleep(UPLOAD_RETRY_MS) < 0)
            return failed(err);
        log_warning("store %s: %s", spec->snapshot_id, err->message);
    }
    return report_success(sandbox, 0, trace);
}

static int destroy_vm(struct sandbox *sandbox, struct trace_context trace, struct error *err UNUSED)
{
    sandbox_release_vm(sandbox, trace);
    return report_success(sandbox, 0, trace);
}

static int revoke_vm(struct sandbox *sandbox, struct trace_context trace, struct error *err UNUSED)
{
    log_warning("ending generation %ld of %s, which no longer stands", sandbox->spec->generation,
                sandbox->spec->sandbox_id);
    sandbox_release_vm(sandbox, trace);
    return 0;
}

static int fail_vm_ended(struct sandbox *sandbox UNUSED, struct trace_context trace UNUSED,
                         struct error *err)
{
    return fail(err, EIO, "the VM has ended");
}

/* A revision for a sandbox whose VM has gone is answered with how that ended, if it is known. */
static int report_no_vm(struct sandbox *sandbox, struct trace_context trace,
                        struct error *err UNUSED)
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

/*
 * Whatever was interrupted is told again, and done again. Until then the guest runs, unless a
 * snapshot that it is about to be shelved with is written: it would do what that does not hold.
 */
static int recover_adopted_vm(struct sandbox *sandbox, struct trace_context trace UNUSED,
                              struct error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;
    bool capturing = sandbox_is_capturing(sandbox);

    if (sandbox->vm->end)
        return 0;
    /* The VMM may still be writing for the last run, and answers nothing until it has done. */
    if (capturing) {
        TRY(sandbox->vm->driver->ping(sandbox->vm, CAPTURE_TIMEOUT, err));
        capture_discard(spec->snapshot_id);
    }
    if (sandbox->phase == PHASE_PAUSED ||
        (capturing && !wants(sandbox, INPUT_RUN) && capture_is_written(spec->snapshot_id)))
        return vm_pause(sandbox->vm, err);
    sandbox->vm->paused = true;
    return thaw(sandbox->vm, err);
}

/* QEMU halts a guest whose write finds the host's disk full, and tries it again when resumed. */
static int resume_halted_vm(struct sandbox *sandbox, struct trace_context trace UNUSED,
                            struct error *err)
{
    if (!sandbox->vm->paused && sandbox->vm->driver->resume(sandbox->vm, err) < 0)
        log_warning("%s: %s", sandbox->vm->id.text, err->message);
    return 0;
}

int lifecycle_input_for(enum sandbox_state desired)
{
    for (int input = 0; input < INPUT_COUNT; input++)
        if (desired_states[input] == desired)
            return input;
    return -ENOSYS;
}

/* Returns whether the VM could be put back into the phase that a failed action found it in. */
static bool restore_phase(struct sandbox *sandbox, struct sandbox_report report)
{
    struct vm *vm = sandbox->vm;
    struct error err;

    /* First, so that no later run takes an abandoned capture for the guest's last state. */
    report.state = sandbox->phase == PHASE_PAUSED ? STATE_PAUSED : STATE_RUNNING;
    sandbox_set_report(sandbox, report);
    return sandbox->phase == PHASE_PAUSED ? vm_pause(vm, &err) == 0
                                          : !vm->paused || thaw(vm, &err) == 0;
}

/* Whether a suspend or stop has written its snapshot, since when the guest has not run. */
static bool is_waiting_for_upload(const struct sandbox *sandbox)
{
    return sandbox_is_capturing(sandbox) &&
           (wants(sandbox, INPUT_SUSPEND) || wants(sandbox, INPUT_STOP)) &&
           capture_is_written(sandbox->spec->snapshot_id);
}

/* Keeps the disk of a VM that has served the sandbox and cannot go on, and then removes the VM. */
static void lose_vm(struct sandbox *sandbox, struct sandbox_report report,
                    struct trace_context trace)
{
    const struct sandbox_spec *spec = sandbox->spec;
    enum vm_end end = vm_how_ended(sandbox->vm);
    struct error err;

    sandbox->phase = PHASE_NO_VM;
    if (salvage_disk(sandbox->vm, spec, sandbox->report, &err) < 0) {
        error_prefix(&err, "%s", report.error);
        report.error = err.message;
    }
    if (is_waiting_for_upload(sandbox) &&
        capture_submit(spec->snapshot_id, spec->org_id, SNAPSHOT_DURABLE, trace,
                       &(struct error){0}) == 0) {
        report = (struct sandbox_report){.state = spec->desired, .snapshot_id = spec->snapshot_id};
    } else {
        report.state = end == VM_END_POWEROFF ? STATE_STOPPED : STATE_FAILED;
        report.vm_end = vm_end_name(end);
    }
    if (sandbox_is_interrupted(sandbox))
        return;
    sandbox_release_vm(sandbox, trace);
    sandbox_report(sandbox, report, trace);
}

struct step {
    struct sandbox *sandbox;
    enum input input;
    struct trace_context trace;
};

static void take_step(void *argument)
{
    const struct step *step = argument;
    struct sandbox *sandbox = step->sandbox;
    struct error err;
    struct sandbox_report report = {
        .state = STATE_FAILED, .error_code = RUNTIME_FAILURE, .error = err.message};

    if (table[step->input][sandbox->phase](sandbox, step->trace, &err) == 0 ||
        sandbox_is_interrupted(sandbox))
        return;
    if (sandbox->vm)
        vm_explain_failure(sandbox->vm, &err);
    if (step->input == INPUT_VM_ENDED)
        log_info("%s: %s", sandbox->spec->sandbox_id, err.message);
    else
        log_warning("%s failed: %s", sandbox->spec->sandbox_id, err.message);

    if (!sandbox->vm || sandbox->phase == PHASE_NO_VM) {
        sandbox_release_vm(sandbox, step->trace);
        sandbox_report(sandbox, report, step->trace);
    } else if (!sandbox->vm->end && step->input != INPUT_ADOPTED &&
               restore_phase(sandbox, report)) {
        sandbox_publish_report(sandbox, step->trace);
    } else {
        lose_vm(sandbox, report, step->trace);
    }
}

void lifecycle_step(struct sandbox *sandbox, enum input input, struct trace_context trace)
{
    struct step step = {sandbox, input, trace};

    if (!table[input][sandbox->phase] || sandbox_is_interrupted(sandbox))
        return;
    /* In a fiber of its own, which a deletion can cancel. */
    sandbox->step = fiber_start(take_step, &step);
    fiber_await(sandbox->step, NO_DEADLINE);
    fiber_join(TAKE(sandbox->step));
}
