#include "services/scheduler/record.h"

#include "services/scheduler/advance.h"
#include "services/scheduler/copies.h"
#include "services/scheduler/express.h"
#include "services/scheduler/recover.h"
#include "services/scheduler/settle.h"

/* One from another node or generation is fenced off; one of an older revision will be followed. */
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
    if (report->error_code) {
        change_settle(change, report->state, NULL);
        return change_fail(change, "failed", report->error_code, report->error);
    }
    snapshot_adopt(change, report->stopped_us);
    if (text_equal(change_text(change, "op_kind"), "fork_sandbox")) {
        change_settle(change, report->state, NULL);
        return copies_make(change, &(struct snapshot){id_copy(report->snapshot_id), "full"}, err);
    }

    bool moves = db_boolean(change->row, 0, "op_moves") &&
                 text_equal(change_text(change, "op_prior_state"), "running");
    change_succeed(change, report->state);
    return moves ? change_wake_first(change, "wake_sandbox", "opening", err) : 0;
}

static int record_in_change(const struct bus_event *event, struct error *err)
{
    const struct sandbox_report *report = event->body;
    AUTO_CHANGE struct change change = {0};
    int found = change_begin(&change, report->sandbox_id, event, err);

    if (found <= 0)
        return found;
    if (!is_current(&change, event))
        return 0;
    change.report = report;
    TRY(record_outcome(&change, report, err));
    TRY(advance(&change, err));
    return change_commit(&change, err);
}

int record_report(struct bus_event *event, struct error *err)
{
    return express_record(event, err) ?: record_in_change(event, err);
}
