#include "services/scheduler/lifecycle/timers.h"

#include "db/expressions.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "services/scheduler/lifecycle/transitions.h"

/* A gap between checks that suggests an outage, and how long the API then needs to record use. */
#define OUTAGE SECONDS(10)
#define OUTAGE_GRACE SECONDS(3)

/*
 * Nothing is under way, and nothing that Berth began for a cause that `counts` has just failed.
 * `IS true` keeps the planner from going through all that has just ended, on any sandbox.
 */
#define AT_REST(counts) \
    "NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND completed_at IS NULL)" \
    " AND NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND " counts \
    "  AND state <> 'succeeded' AND (completed_at > now() - interval '1 minute') IS true)"

/* clang-format off */
/* For a FROM clause: what will befall sandbox `s` and change its state, why and when. */
#define DEADLINES \
    "LATERAL (SELECT * FROM (" \
    "  SELECT action, 'idle' cause, " STAGE_DUE_AT " due_at FROM " IDLE_STAGES \
    "  UNION ALL SELECT 'delete', 'lifetime', " LIFETIME_ENDS_AT \
    "  UNION ALL SELECT s.term_action, 'term', s.term_ends_at" \
    "  UNION ALL SELECT 'delete', 'retention', " RETENTION_ENDS_AT ") deadline" \
    " WHERE s.state <> 'deleted' AND " STAGE_APPLIES ") due"

/*
 * These two give the `id`, `kind` and `cause` of what is due, of the sandboxes that are `asked`.
 * Of the deadlines that have passed the most final applies. A lifetime's end waits for nothing.
 */
#define PAST_DEADLINE(asked) \
    "SELECT DISTINCT ON (s.id) s.id, action || '_sandbox' kind, due.cause" \
    " FROM sandboxes s, " DEADLINES " WHERE " asked " AND due_at <= now() AND CASE due.cause" \
    "  WHEN 'lifetime' THEN NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id" \
    "    AND kind = 'delete_sandbox')" \
    "  ELSE " AT_REST("cause = CASE due.cause WHEN 'term' THEN 'term' ELSE cause END") " END" \
    " ORDER BY s.id, array_position('{delete,stop,suspend,pause}', action)"
#define OWED_CHECKPOINT(asked) \
    "SELECT id, 'checkpoint_sandbox' kind, 'rolling' cause FROM sandboxes s WHERE " asked \
    "  AND unsaved_since < now() - $1::bigint * interval '1 ms' AND " AT_REST("cause IS NOT NULL")
/* clang-format on */

/* Asks again under the sandbox's lock, since it may have been used meanwhile. */
static int begin_if_due(const char *sandbox_id, struct statement question, struct error *err)
{
    AUTO_CHANGE struct change change = {0};
    AUTO_RESULT PGresult *due = NULL;

    TRY(change_begin(&change, sandbox_id, NULL, err));

    int found = db_run(change.transaction, &due, err, question);
    if (found <= 0)
        return found;
    change_request(&change, sandbox_id, untyped_text(due, 0, "kind"),
                   untyped_text(due, 0, "cause"));
    TRY(change_reload(&change, err));
    TRY(advance(&change, err));
    return change_commit(&change, err);
}

/* For each check that reaches the database. Use that went on while that was away is not in it yet.
 */
static bool follows_outage(void)
{
    static int64_t checked_at, grace_ends_at;

    if (now_ms() > checked_at + OUTAGE)
        grace_ends_at = deadline_in(OUTAGE_GRACE);
    checked_at = now_ms();
    return checked_at < grace_ends_at;
}

int clocks_check_idleness(struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int count;

    /* Those that have been used since, or have changed state, are not due after all. */
    TRY(untyped_query(NULL, NULL, err,
                      "UPDATE sandboxes s SET check_at = (SELECT min(due_at) FROM " DEADLINES ")"
                      " FROM " UNHURRIED " WHERE id = ANY (ARRAY(SELECT id FROM sandboxes"
                      "  WHERE check_at <= now() FOR NO KEY UPDATE SKIP LOCKED))"
                      "  AND NOT EXISTS (SELECT FROM " DEADLINES " WHERE due_at <= now())"));
    if (follows_outage())
        return 0;
    TRY(count = untyped_query(
            NULL, &rows, err,
            PAST_DEADLINE("id = ANY (ARRAY(SELECT id FROM sandboxes WHERE check_at <= now()))")));
    for (int row = 0; row < count; row++) {
        const char *id = untyped_text(rows, row, "id");

        if (begin_if_due(id, STATEMENT(PAST_DEADLINE("id = $1"), id), err) < 0)
            log_warning("%s: %s", id, err->message);
    }
    return 0;
}

int clocks_roll_checkpoints(struct error *err)
{
    const char *interval = DECIMAL(setting_milliseconds(SETTING_CHECKPOINT_INTERVAL));
    AUTO_RESULT PGresult *rows = NULL;
    int count = untyped_query(NULL, &rows, err, OWED_CHECKPOINT("true"), interval);

    for (int row = 0; row < count; row++) {
        const char *id = untyped_text(rows, row, "id");

        if (begin_if_due(id, STATEMENT(OWED_CHECKPOINT("id = $2"), interval, id), err) < 0)
            log_warning("%s: %s", id, err->message);
    }
    return count;
}
