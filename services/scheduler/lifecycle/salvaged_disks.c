#include "services/scheduler/lifecycle/salvaged_disks.h"

#include "db/snapshots.h"
#include "services/scheduler/lifecycle/node_reports.h"
#include "services/scheduler/lifecycle/recovery.h"

static enum salvaged_disk_origin origin_of(const struct salvage *salvage,
                                           enum salvaged_disk_age age)
{
    if (salvage->damaged)
        return SALVAGED_DISK_DAMAGED;
    return age == DISK_IS_SUPERSEDED ? SALVAGED_DISK_SUPERSEDED : SALVAGED_DISK_RECOVERY;
}

static int record_disk(struct change *change, const char *node_id, const struct salvage *salvage,
                       struct error *err)
{
    /* An operation that the VM had finished still counts, even if its report was lost. */
    if (salvage->report && sandbox_state_has_vm(salvage->report->state)) {
        TRY(node_reports_apply(change, node_id, salvage->report, err));
        TRY(change_reload(change, err));
    }

    struct sandbox *sandbox = &change->sandbox;
    enum salvaged_disk_age age = recovery_classify_disk(sandbox, node_id, salvage->generation);
    struct salvaged_disk disk = {
        .snapshot_id = salvage->snapshot_id,
        .sandbox_id = sandbox->id,
        .node_id = node_id,
        .shape = *salvage->shape,
        .origin = origin_of(salvage, age),
        .follows_source = age != DISK_IS_SUPERSEDED,
    };
    bool inserted;

    TRY(db_snapshot_insert_salvaged_disk(change->transaction->db, &disk, &inserted, err));
    if (!inserted || disk.origin != SALVAGED_DISK_RECOVERY)
        return 0;
    if (age == DISK_IS_CURRENT) {
        recovery_keep_disk(sandbox, disk.snapshot_id);
    } else {
        recovery_return_to_disk(sandbox, disk.snapshot_id, node_id);
        recovery_notify_user(change, "its node was lost, and has returned with its disk", true);
    }
    return 0;
}

int salvaged_disks_handle_event(struct bus_event *event, struct error *err)
{
    const struct salvage *salvage = event->body;
    AUTO_TRANSACTION struct transaction transaction = {0};
    struct change *change;

    /* The sandbox's lock also keeps a concurrent delete from missing the new snapshot. */
    TRY(transaction_begin(&transaction, salvage->sandbox_id, event, &change, err));
    if (change)
        TRY(record_disk(change, event->scope.text, salvage, err));
    TRY(transaction_commit(&transaction, err));
    bus_publish((struct publication){
        .kind = SANDBOX_SALVAGED,
        .id = salvage->sandbox_id,
        .trace = event_trace_context(event),
        .body = MESSAGE_OF(salvage, salvage),
        .scope = event->scope.text,
    });
    return 0;
}
