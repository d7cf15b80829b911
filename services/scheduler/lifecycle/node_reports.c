#include "services/scheduler/lifecycle/node_reports.h"

#include "services/scheduler/express.h"
#include "services/scheduler/lifecycle/fork.h"
#include "services/scheduler/lifecycle/recovery.h"
#include "services/scheduler/lifecycle/sandbox.h"
#include "services/scheduler/lifecycle/transitions.h"

bool record_is_current(const struct change *change, const char *node_id,
                       const struct sandbox_report *report)
{
    return text_equal(change_text(change, "node_id"), node_id) &&
           change_integer(change, "generation") == report->generation &&
           change_integer(change, "revision") == report->revision;
}

int record_outcome(struct change *change, const struct sandbox_report *report, struct error *err)
{
    bool awaited = change_awaits_node(change);

    if (!sandbox_state_has_vm(report->state) && (report->error_code || !awaited))
        return record_loss(change,
                           (struct vm_loss){vm_end_parse(report->vm_end), report->error_code,
                                            report->error ?: "the VM has ended"},
                           err);
    if (!awaited)
        return 0;
    if (report->error_code) {
        change_settle(change, sandbox_state_name(report->state), NULL);
        return change_fail_on_node(change, report->error_code, report->error);
    }
    snapshot_adopt(change, report->stopped_us);
    if (text_equal(change_text(change, "op_kind"), "fork_sandbox")) {
        change_settle(change, sandbox_state_name(report->state), NULL);
        return copies_make(change, &(struct snapshot){id_copy(report->snapshot_id), "full"}, err);
    }

    bool moves = untyped_boolean(change->row, 0, "op_moves") &&
                 text_equal(change_text(change, "op_prior_state"), "running");
    change_succeed(change, sandbox_state_name(report->state));
    return moves ? change_wake_first(change, "wake_sandbox", "opening", "{}", err) : 0;
}

/* Returns whether all that is missing of a suspend or a stop is the node's report of it. */
static int is_shelved(struct change *change, struct error *err)
{
    if (!change_awaits_node(change) || recover_has_disk(change) ||
        !text_is_one_of(change_text(change, "desired"), TEXTS("suspended", "stopped")))
        return false;
    return untyped_query(change->transaction, NULL, err,
                         "SELECT FROM snapshots WHERE id = $1 AND durable",
                         change_text(change, "op_snapshot_id"));
}

int record_loss(struct change *change, struct vm_loss loss, struct error *err)
{
    struct id desired = id_copy(change_text(change, "desired"));
    int shelved = is_shelved(change, err);

    TRY(shelved);
    return shelved ? record_outcome(
                         change,
                         &(struct sandbox_report){.state = sandbox_state_parse(desired.text)}, err)
                   : recover_from_loss(change, loss, err);
}

static int record_in_change(const struct bus_event *event, struct error *err)
{
    const struct sandbox_report *report = event->body;
    AUTO_CHANGE struct change change = {0};
    int found = change_begin(&change, report->sandbox_id, event, err);

    if (found <= 0)
        return found;
    if (!record_is_current(&change, event->scope.text, report))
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
