#include "services/scheduler/recover.h"

#include "lib/alloc.h"
#include "services/scheduler/settle.h"
#include "services/scheduler/snapshots.h"

/* Past this many within RECOVERY_WINDOW, the snapshot itself is taken to be what kills the VM. */
#define MOST_RECOVERIES 3

static int can_recover(struct change *change, struct error *err)
{
    struct snapshot source = snapshot_source_of(change);

    if (!snapshot_is_taken(&source))
        return false;

    /* Its newest snapshot may be on the lost node alone. */
    int stranded = db_query(change->transaction, NULL, err,
                            "SELECT FROM snapshots JOIN leases USING (node_id)"
                            " WHERE id = $1 AND NOT durable AND lost",
                            source.id.text);
    if (stranded != 0)
        return stranded < 0 ? stranded : false;

    int recent = db_query(change->transaction, NULL, err,
                          "SELECT FROM operations WHERE sandbox_id = $1 AND cause = 'recovery'"
                          "  AND snapshot_id = $2 AND created_at > now() - " RECOVERY_WINDOW,
                          change->sandbox_id, source.id.text);
    return recent < 0 ? recent : recent < MOST_RECOVERIES;
}

/*
 * It is as if it had been suspended at its newest snapshot. One that was running, and for which
 * there is no room now, wakes on its next use or when its node opens.
 */
static void set_back(struct change *change, bool was_running, const char *cause)
{
    AUTO_FREE char *valid_cause = text_valid(cause);

    change_settle(change, "suspended", NULL);
    change_publish(
        change, (struct publication){SANDBOX_RECOVERED, change->sandbox_id,
                                     .body = MESSAGE(recovery, change->sandbox_id,
                                                     change_text(change, "source"), valid_cause)});
    db_defer(change->transaction,
             "UPDATE sandboxes SET dozing = dozing OR $3::text IS NOT NULL, wakes_with = $3,"
             "  timeline = timeline + 1, recovery = jsonb_build_object("
             "  'snapshot_id', source, 'cause', $2::text, 'recovered_at', now(),"
             "  'snapshot_created_at', (SELECT created_at FROM snapshots WHERE id = source))"
             " WHERE id = $1",
             change->sandbox_id, valid_cause, was_running ? change_text(change, "node_id") : NULL);
}

int recover_from_loss(struct change *change, const char *outcome, const char *error_code,
                      const char *cause, struct error *err)
{
    bool awaited = change_awaits_node(change);
    const char *before = change_text(change, awaited ? "op_prior_state" : "state");
    bool was_running = text_equal(before, "running");
    bool may_wake = was_running && !db_boolean(change->row, 0, "node_closed");
    int recovers = false;

    if (state_is_resident(before))
        TRY(recovers = can_recover(change, err));
    if (recovers)
        set_back(change, was_running, cause);
    else if (text_equal(before, "suspended") || text_equal(before, "stopped"))
        change_settle(change, before, cause);
    else
        change_settle(change, "failed", cause);
    if (awaited)
        change_fail(change, outcome, error_code, cause);
    if (recovers && may_wake)
        return change_wake_first(change, "restore_sandbox", "recovery", err);
    return change_reload(change, err);
}
