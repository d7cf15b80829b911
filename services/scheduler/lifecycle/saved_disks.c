#include "services/scheduler/lifecycle/saved_disks.h"

#include "services/scheduler/lifecycle/node_reports.h"

/* Whether the VM is the one that the sandbox is on record as having. */
static bool is_present_vm(const struct change *change, const char *node_id, int64_t generation)
{
    bool is_being_replaced = change_awaits_node(change) &&
                             untyped_boolean(change->row, 0, "op_activates") &&
                             state_is_resident(change_text(change, "op_prior_state"));
    int64_t present = change_integer(change, "generation");

    return text_equal(change_text(change, "node_id"), node_id) &&
           (generation == present || (is_being_replaced && generation == present - 1));
}

/* Returns 0 if it is on record already, or the sandbox has been deleted. */
static int add_snapshot(struct change *change, const struct salvage *salvage, const char *node_id,
                        bool is_newest, struct error *err)
{
    const char *origin = salvage->damaged ? "damaged" : is_newest ? "recovery" : "superseded";

    return untyped_query(
        change->transaction, NULL, err,
        "INSERT INTO snapshots (id, type, state, origin, org_id, sandbox_id, parent_id, node_id,"
        "    template, template_digest, vcpu, memory_mib, disk_mib)"
        "  SELECT $2, 'disk', 'ready', $8, org_id,"
        "    id, (SELECT id FROM snapshots WHERE id = s.source AND $7), $3, template,"
        "    template_digest, $4, $5, $6 FROM sandboxes s WHERE id = $1 AND state <> 'deleted'"
        " ON CONFLICT DO NOTHING",
        salvage->sandbox_id, salvage->snapshot_id, node_id, DECIMAL(salvage->shape->vcpu),
        DECIMAL(salvage->shape->memory_mib), DECIMAL(salvage->shape->disk_mib), DECIMAL(is_newest),
        origin);
}

static int record_disk(struct change *change, const struct salvage *salvage, const char *node_id,
                       struct error *err)
{
    const struct sandbox_report *report = salvage->report;

    /* An operation that the VM had finished stands, although its report did not get here. */
    if (report && sandbox_state_has_vm(report->state) &&
        record_is_current(change, node_id, report)) {
        TRY(record_outcome(change, report, err));
        TRY(change_reload(change, err));
    }

    bool is_present = is_present_vm(change, node_id, salvage->generation);
    bool was_missed = recover_misses_disk(change, salvage->generation);
    int added = add_snapshot(change, salvage, node_id, is_present || was_missed, err);

    if (added <= 0 || salvage->damaged)
        return added;
    if (is_present)
        recover_keep_disk(change, salvage->snapshot_id);
    return was_missed ? recover_return_to_disk(change, salvage->snapshot_id, node_id, err) : 0;
}

int salvage_hear(struct bus_event *event, struct error *err)
{
    const struct salvage *salvage = event->body;
    AUTO_CHANGE struct change change = {0};
    /* The lock keeps a deletion from missing the new row. */
    int found = change_begin(&change, salvage->sandbox_id, event, err);

    TRY(found);
    if (found)
        TRY(record_disk(&change, salvage, event->scope.text, err));
    TRY(change_commit(&change, err));
    bus_publish((struct publication){SANDBOX_SALVAGED, salvage->sandbox_id,
                                     event_trace_context(event), MESSAGE_OF(salvage, salvage),
                                     event->scope.text});
    return 0;
}
