#include "services/scheduler/lifecycle/recovery.h"

#include "lib/alloc.h"
#include "services/scheduler/lifecycle/sandbox.h"
#include "services/scheduler/snapshots/thinning.h"

/* Within RECOVERY_WINDOW, and since the sandbox's user last started it. */
#define MAX_CRASHES 3
#define MAX_REBOOTS 10

static void set_last_disk(struct change *change, const char *value)
{
    db_defer(change->transaction, "UPDATE sandboxes SET last_disk = $2 WHERE id = $1",
             change->sandbox_id, value);
}

void recover_keep_disk(struct change *change, const char *snapshot_id)
{
    db_defer(change->transaction,
             "UPDATE sandboxes SET source = $2, source_type = 'disk', last_disk = 'kept'"
             " WHERE id = $1",
             change->sandbox_id, snapshot_id);
}

bool recover_has_disk(const struct change *change)
{
    return text_equal(change_text(change, "last_disk"), "kept");
}

bool recover_misses_disk(const struct change *change, int64_t generation)
{
    return text_equal(change_text(change, "last_disk"), "missing") &&
           !change_text(change, "node_id") && change_integer(change, "generation") == generation;
}

/* Returns whether there is a snapshot to go on from. Its newest may be on a lost node alone. */
static int has_source(struct change *change, struct error *err)
{
    struct snapshot source = snapshot_source_of(change);

    if (recover_has_disk(change) || !snapshot_is_taken(&source))
        return recover_has_disk(change);

    int stranded = untyped_query(change->transaction, NULL, err,
                                 "SELECT FROM snapshots JOIN leases USING (node_id)"
                                 " WHERE id = $1 AND NOT durable AND lost",
                                 source.id.text);
    return stranded < 0 ? stranded : !stranded;
}

/* Returns whether the guest has ended in this way too often to be started again unasked. */
static int keeps_ending(struct change *change, enum vm_end end, struct error *err)
{
    if (end == VM_END_HOST)
        return false;

    int recent = untyped_query(
        change->transaction, NULL, err,
        "SELECT FROM operations WHERE sandbox_id = $1 AND arguments ->> 'vm_end' = $2"
        "  AND created_at > greatest(now() - " RECOVERY_WINDOW ", (SELECT max(started_at)"
        "    FROM operations WHERE sandbox_id = $1 AND activates AND cause IS NULL"
        "      AND state = 'succeeded'))",
        change->sandbox_id, vm_end_name(end));
    return recent < 0 ? recent : recent >= (end == VM_END_REBOOT ? MAX_REBOOTS : MAX_CRASHES);
}

/* Tells the sandbox's user what has happened, and what it has cost. */
static void record_recovery(struct change *change, const char *cause)
{
    AUTO_FREE char *valid_cause = text_to_valid_utf8(cause);
    bool has_disk = recover_has_disk(change);
    const char *source = has_disk ? "disk" : "snapshot";

    change_publish(change, (struct publication){SANDBOX_RECOVERED, change->sandbox_id,
                                                .body = MESSAGE(recovery, change->sandbox_id,
                                                                change_text(change, "source"),
                                                                valid_cause, source)});
    db_defer(change->transaction,
             "UPDATE sandboxes SET timeline = timeline + 1, recovery = jsonb_build_object("
             "  'cause', $2::text, 'source', $3::text, 'lost', $4::text, 'recovered_at', now(),"
             "  'snapshot_id', source,"
             "  'snapshot_created_at', (SELECT created_at FROM snapshots WHERE id = source))"
             " WHERE id = $1",
             change->sandbox_id, valid_cause, source,
             has_disk ? "its processes, and writes that it had not synced"
                      : "everything since the snapshot was taken");
}

/*
 * It is as if it had been suspended on its source. One that was running, and for which there is no
 * room now, wakes on its next use or when its node opens. Its term runs on, or a guest could put
 * off the end of that by rebooting.
 */
static void suspend_on_source(struct change *change, bool was_running)
{
    change_settle(change, "suspended", NULL);
    if (was_running)
        db_defer(change->transaction,
                 "UPDATE sandboxes SET dozing = true, wakes_with = $2, term_ends_at = $3"
                 " WHERE id = $1",
                 change->sandbox_id, change_text(change, "node_id"),
                 change_text(change, "term_ends_at"));
}

static void fail_with_disk(struct change *change, const char *cause)
{
    const char *disk = change_text(change, "source");
    AUTO_FREE char *failure = xasprintf(
        "its guest keeps ending, so it was not booted again. Its disk is kept as %s: read "
        "its files there, or start the sandbox. The last time, %s",
        disk, cause);

    change_settle(change, "failed", failure);
}

/* Whether the operation in hand is a recovery that has failed to boot the sandbox's disk. */
static bool is_failed_reboot(const struct change *change)
{
    return change_awaits_node(change) && text_equal(change_text(change, "op_cause"), "recovery") &&
           text_equal(change_text(change, "op_snapshot_type"), "disk");
}

/* For a sandbox that had a VM. Returns whether it should be started again at once. */
static int settle_loss(struct change *change, struct vm_loss loss, bool was_running,
                       struct error *err)
{
    bool had_booted = !is_failed_reboot(change);
    int can_go_on, gives_up;

    if (loss.end == VM_END_POWEROFF && recover_has_disk(change)) {
        change_settle(change, "stopped", loss.cause);
        return false;
    }
    TRY(can_go_on = has_source(change, err));
    TRY(gives_up = keeps_ending(change, loss.end, err));
    /* A build step cannot be taken up in the middle. */
    if (!can_go_on || change_text(change, "attempt_id") ||
        (gives_up && had_booted && !recover_has_disk(change))) {
        change_settle(change, "failed", loss.cause);
        /* For recover_return_to_disk. */
        db_defer(change->transaction, "UPDATE sandboxes SET dozing = dozing OR $2 WHERE id = $1",
                 change->sandbox_id, DECIMAL(was_running));
        return false;
    }
    if (gives_up) {
        fail_with_disk(change, loss.cause);
        return false;
    }
    suspend_on_source(change, was_running);
    if (had_booted)
        record_recovery(change, loss.cause);
    return was_running && !untyped_boolean(change->row, 0, "node_closed");
}

int recover_from_loss(struct change *change, struct vm_loss loss, struct error *err)
{
    bool awaited = change_awaits_node(change), retries = is_failed_reboot(change);
    const char *before = change_text(change, awaited ? "op_prior_state" : "state");
    int restarts = false;

    if (state_is_resident(before) || retries) {
        TRY(restarts = settle_loss(change, loss, retries || text_equal(before, "running"), err));
        set_last_disk(change, recover_has_disk(change) || retries ? NULL : "missing");
    } else if (text_is_one_of(before, TEXTS("suspended", "stopped"))) {
        change_settle(change, before, loss.cause);
    } else {
        change_settle(change, "failed", loss.cause);
    }
    if (awaited)
        change_fail_on_node(change, loss.error_code, loss.cause);
    if (!restarts)
        return change_reload(change, err);

    char arguments[64];
    return change_wake_first(change, "restore_sandbox", "recovery",
                             FORMAT(arguments, "{\"vm_end\": \"%s\"}", vm_end_name(loss.end)), err);
}

int recover_return_to_disk(struct change *change, const char *snapshot_id, const char *node_id,
                           struct error *err)
{
    /* It failed only for want of a snapshot. The node wakes it once it is healthy. */
    if (text_equal(change_text(change, "state"), "failed") && !change_text(change, "attempt_id")) {
        change_settle(change, "suspended", NULL);
        db_defer(change->transaction,
                 "UPDATE sandboxes SET wakes_with = $2 WHERE id = $1 AND dozing",
                 change->sandbox_id, node_id);
    }
    recover_keep_disk(change, snapshot_id);
    TRY(change_reload(change, err));
    record_recovery(change, "its node was lost, and has returned with its disk");
    set_last_disk(change, NULL);
    return 0;
}
