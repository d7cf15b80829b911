#include "services/node/sandbox/failure.h"

#include "lib/log.h"
#include "services/node/sandbox/actions.h"
#include "services/node/sandbox/report.h"
#include "services/node/snapshot/capture.h"
#include "services/node/snapshot/salvage.h"
#include "services/node/vm/agent.h"
#include "services/node/vm/vmm.h"

/*
 * Saves the report, and pauses or resumes the VM to match the phase. Returns whether that worked.
 */
static bool restore_phase(struct sandbox *sandbox, struct sandbox_report report)
{
    struct vm *vm = sandbox->vm;
    struct error err;

    /*
     * Save first, so that a later instance does not mistake an abandoned capture for the latest
     * state.
     */
    report.state = sandbox->phase == PHASE_PAUSED ? STATE_PAUSED : STATE_RUNNING;
    sandbox_set_report(sandbox, report);
    if (sandbox->phase == PHASE_PAUSED)
        return vm_pause(vm, &err) == 0;
    return !vm->paused || vm_resume_and_thaw(vm, &err) == 0;
}

/* Returns whether a suspend or stop has written its snapshot. The guest has not run since then. */
static bool is_waiting_for_upload(const struct sandbox *sandbox)
{
    return sandbox_is_capturing(sandbox) &&
           (sandbox->spec->desired == STATE_SUSPENDED || sandbox->spec->desired == STATE_STOPPED) &&
           capture_is_written(sandbox->spec->snapshot_id);
}

/*
 * Saves the disk of a VM that cannot continue, and only then destroys the VM. A suspend or stop
 * that has already written its snapshot can still succeed.
 */
static void salvage_and_release_vm(struct sandbox *sandbox, struct sandbox_report report,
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

void sandbox_handle_failure(struct sandbox *sandbox, enum input input, struct trace_context trace,
                            struct error *err)
{
    struct sandbox_report report = {
        .state = STATE_FAILED, .error_code = RUNTIME_FAILURE, .error = err->message};

    if (sandbox->vm)
        vm_explain_failure(sandbox->vm, err);
    if (input == INPUT_VM_ENDED)
        log_info("%s: %s", sandbox->spec->sandbox_id, err->message);
    else
        log_warning("%s failed: %s", sandbox->spec->sandbox_id, err->message);

    if (!sandbox->vm || sandbox->phase == PHASE_NO_VM) {
        /* The VM never served the sandbox, so its disk has nothing to save. */
        sandbox_release_vm(sandbox, trace);
        sandbox_report(sandbox, report, trace);
    } else if (!sandbox->vm->end && input != INPUT_ADOPTED && restore_phase(sandbox, report)) {
        sandbox_publish_report(sandbox, trace);
    } else {
        salvage_and_release_vm(sandbox, report, trace);
    }
}
