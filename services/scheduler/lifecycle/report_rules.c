#include "services/scheduler/lifecycle/report_rules.h"

#include "lib/text.h"

enum report_meaning report_classify(const struct sandbox *sandbox, const char *node_id,
                                    const struct sandbox_report *report)
{
    bool is_awaited = sandbox_awaits_node(sandbox);

    if (!text_equal(sandbox->node_id.text, node_id) || report->generation != sandbox->generation ||
        report->revision != sandbox->revision)
        return REPORT_IS_STALE;
    if (!sandbox_state_has_vm(report->state) && (report->error_code || !is_awaited))
        return REPORT_VM_LOST;
    if (!is_awaited)
        return REPORT_IS_REPEAT;
    return report->error_code ? REPORT_OPERATION_FAILED : REPORT_OPERATION_DONE;
}

void report_note_machine(struct sandbox *sandbox, const struct sandbox_report *report)
{
    sandbox->runtime = report->runtime ?: sandbox->runtime;
    sandbox->accelerator = report->accelerator ?: sandbox->accelerator;
    sandbox->machine = report->machine ?: sandbox->machine;
}

/* The snapshot that the operation took or started from becomes the sandbox's source. */
static void adopt_snapshot(struct sandbox *sandbox, int64_t guest_stopped_us)
{
    struct operation *operation = &sandbox->operation;

    sandbox_set_source(sandbox, &operation->snapshot, LAST_DISK_NONE);
    if (operation->kind == OP_ROLLBACK || operation->prior_state == STATE_FAILED)
        sandbox->timeline++;
    operation->result_snapshot_id = operation->snapshot.id;
    operation->guest_stopped_us = guest_stopped_us;
}

enum report_follow_up report_apply_success(struct sandbox *sandbox,
                                           const struct sandbox_report *report)
{
    const struct operation *operation = &sandbox->operation;

    report_note_machine(sandbox, report);
    if (snapshot_is_of_sandbox(&operation->snapshot))
        adopt_snapshot(sandbox, report->stopped_us);
    if (operation->kind == OP_FORK) {
        sandbox_settle(sandbox, report->state, NULL);
        return FOLLOW_UP_CREATE_CHILDREN;
    }
    sandbox_complete_operation(sandbox, report->state);
    if (operation->moves && operation->prior_state == STATE_RUNNING)
        return FOLLOW_UP_WAKE;
    return FOLLOW_UP_NONE;
}

void report_apply_failure(struct sandbox *sandbox, const struct sandbox_report *report)
{
    report_note_machine(sandbox, report);
    sandbox_settle(sandbox, report->state, NULL);
    sandbox_fail_operation_on_node(sandbox, report->error_code, report->error);
}
