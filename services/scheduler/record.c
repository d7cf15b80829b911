#include "services/scheduler/record.h"

#include "services/scheduler/advance.h"
#include "services/scheduler/copies.h"
#include "services/scheduler/recover.h"

/*
 * A report from another node or generation is fenced off; one of an older revision will be
 * followed.
 */
static bool is_current(const struct change *change, const struct bus_event *event)
{
    const struct sandbox_report *report = event->body;

    return text_equal(change_text(change, "node_id"), event->scope.text) &&
           change_integer(change, "generation") == report->generation &&
           change_integer(change, "revision") == report->revision;
}

int record_outcome(struct change *change, const struct sandbox_report *report, struct error *err)
{
    if (text_equal(report->state, "failed"))
        return recover_from_loss(change, "failed", report->error_code,
                                 report->error ?: "the VM has ended", err);
    if (!change_awaits_node(change))
        return 0;
    TRY(change_settle(change, report->state, NULL, err));
    if (report->error_code)
        return change_finish_operation(change, "failed", report->error_code, report->error, err);
    TRY(snapshot_adopt(change, report->stopped_us, err));
    if (text_equal(change_text(change, "op_kind"), "fork_sandbox"))
        return copies_make(change, &(struct snapshot){id_copy(report->snapshot_id), "full"}, err);

    bool moves = db_boolean(change->row, 0, "op_moves") &&
                 text_equal(change_text(change, "op_prior_state"), "running");
    TRY(change_finish_operation(change, "succeeded", NULL, NULL, err));
    return moves ? change_wake_first(change, "wake_sandbox", "opening", err) : 0;
}

int record_report(struct bus_event *event, struct error *err)
{
    const struct sandbox_report *report = event->body;
    AUTO_CHANGE struct change change = {0};
    int found = change_begin(&change, report->sandbox_id, event, err);

    if (found <= 0)
        return found;
    if (!is_current(&change, event))
        return 0;

    if (!text_equal(change_text(&change, "runtime"), report->runtime) ||
        !text_equal(change_text(&change, "accelerator"), report->accelerator) ||
        (report->machine && !text_equal(change_text(&change, "machine"), report->machine)))
        TRY(db_query(change.transaction, NULL, err,
                     "UPDATE sandboxes SET runtime = $2, accelerator = $3,"
                     "  machine = coalesce($4, machine) WHERE id = $1",
                     report->sandbox_id, report->runtime, report->accelerator, report->machine));
    TRY(record_outcome(&change, report, err));
    TRY(advance(&change, err));
    return change_commit(&change, err);
}
