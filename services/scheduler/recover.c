#include "services/scheduler/recover.h"

#include "lib/alloc.h"
#include "services/scheduler/snapshots.h"

/* Past this many in that time, the snapshot itself is taken to be what kills the VM. */
#define MOST_RECOVERIES 3
#define RECOVERY_WINDOW "interval '10 minutes'"

static int can_recover(struct change *change, struct error *err)
{
    struct snapshot source = snapshot_source_of(change);

    if (!snapshot_is_taken(&source))
        return false;

    int recent = db_query(change->transaction, NULL, err,
                          "SELECT FROM operations WHERE sandbox_id = $1 AND cause = 'recovery'"
                          "  AND snapshot_id = $2 AND created_at > now() - " RECOVERY_WINDOW,
                          change->sandbox_id, source.id.text);
    return recent < 0 ? recent : recent < MOST_RECOVERIES;
}

/* It is as if it had been suspended at its newest snapshot. */
static int set_back(struct change *change, const char *cause, struct error *err)
{
    AUTO_FREE char *valid_cause = text_valid(cause);

    TRY(change_settle(change, "suspended", NULL, err));
    change_publish(
        change, (struct publication){SANDBOX_RECOVERED, change->sandbox_id,
                                     .body = MESSAGE(recovery, change->sandbox_id,
                                                     change_text(change, "source"), valid_cause)});
    return db_query(change->transaction, NULL, err,
                    "UPDATE sandboxes SET timeline = timeline + 1, recovery = jsonb_build_object("
                    "  'snapshot_id', source, 'cause', $2::text, 'recovered_at', now(),"
                    "  'snapshot_created_at', (SELECT created_at FROM snapshots WHERE id = source))"
                    " WHERE id = $1",
                    change->sandbox_id, valid_cause);
}

/* Ahead of whatever is queued, which was asked of a running sandbox. */
static int wake_first(struct change *change, struct error *err)
{
    return db_query(
        change->transaction, NULL, err,
        "INSERT INTO operations (id, position, org_id, sandbox_id, kind, cause)"
        " OVERRIDING SYSTEM VALUE VALUES ($1, 0, $2, $3, 'restore_sandbox', 'recovery')",
        id_new("op_").text, change_text(change, "org_id"), change->sandbox_id);
}

int recover_from_loss(struct change *change, const char *outcome, const char *error_code,
                      const char *cause, struct error *err)
{
    bool awaited = change_awaits_node(change);
    const char *before = change_text(change, awaited ? "op_prior_state" : "state");
    bool was_running = text_equal(before, "running");
    int recovers = false;

    if (state_is_resident(before))
        TRY(recovers = can_recover(change, err));
    if (recovers)
        TRY(set_back(change, cause, err));
    else if (text_equal(before, "suspended") || text_equal(before, "stopped"))
        TRY(change_settle(change, before, cause, err));
    else
        TRY(change_settle(change, "failed", cause, err));
    if (awaited)
        TRY(change_finish_operation(change, outcome, error_code, cause, err));
    if (recovers && was_running)
        TRY(wake_first(change, err));
    return change_reload(change, err);
}
