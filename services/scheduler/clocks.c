#include "services/scheduler/clocks.h"

#include "lib/log.h"
#include "lib/settings.h"
#include "schemas/sql.h"
#include "services/scheduler/advance.h"

/* Nothing is under way, and nothing that Berth began for a cause that `counts` has just failed. */
#define AT_REST(counts) \
    "NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND completed_at IS NULL)" \
    " AND NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND " counts \
    "  AND state <> 'succeeded' AND completed_at > now() - interval '1 minute')"

/* Each query gives the `id`, `kind` and `cause` of what is due: for sandbox $1, or for all. */
#define OF_THOSE_ASKED "($1::text IS NULL OR s.id = $1)"

/*
 * Of the stages that are due and would change something, the most final one applies.
 * The end of a lifetime waits for nothing.
 */
static const char idleness[] =
    "SELECT DISTINCT ON (s.id) s.id, due.action || '_sandbox' kind, due.cause FROM sandboxes s,"
    " LATERAL (SELECT action, 'idle' cause, " STAGE_DUE_AT " due_at FROM " IDLE_STAGES
    "  UNION ALL SELECT 'delete', 'lifetime', " LIFETIME_ENDS_AT
    "  UNION ALL SELECT s.term_action, 'term', s.term_ends_at"
    "  UNION ALL SELECT 'delete', 'retention', " RETENTION_ENDS_AT ") due"
    " WHERE " OF_THOSE_ASKED " AND state <> 'deleted' AND due_at <= now() AND " STAGE_APPLIES
    "  AND CASE WHEN due.cause <> 'lifetime' THEN " AT_REST(
        "cause = CASE due.cause WHEN 'term' THEN 'term' ELSE cause END") " ELSE NOT EXISTS ("
                                                                         "    SELECT FROM "
                                                                         "operations WHERE "
                                                                         "sandbox_id = s.id AND "
                                                                         "kind = 'delete_sandbox') "
                                                                         "END"
                                                                         " ORDER BY s.id, "
                                                                         "array_position('{delete,"
                                                                         "stop,suspend,pause}', "
                                                                         "due.action)";

static const char rolling[] =
    "SELECT id, 'checkpoint_sandbox' kind, 'rolling' cause FROM sandboxes s"
    " WHERE " OF_THOSE_ASKED " AND state = 'running' AND rolling"
    "  AND greatest(accessed_at, busy_at) > captured_at"
    "  AND captured_at < now() - $2::bigint * interval '1 ms' AND " AT_REST("cause IS NOT NULL");

struct clock {
    const char *query;
    const char *parameters[2];
    size_t parameter_count;
};

/* Asks again under the sandbox's lock, since it may have been used meanwhile. */
static int begin_if_due(struct clock clock, const char *sandbox_id, struct error *err)
{
    AUTO_CHANGE struct change change = {0};
    AUTO_ROWS PGresult *due = NULL;

    clock.parameters[0] = sandbox_id;
    TRY(change_begin(&change, sandbox_id, NULL, err));

    int found = db_execute(change.transaction, &due, err, clock.query, clock.parameters,
                           clock.parameter_count);
    if (found <= 0)
        return found;
    TRY(change_request(&change, sandbox_id, db_text(due, 0, "kind"), db_text(due, 0, "cause"),
                       err));
    TRY(change_reload(&change, err));
    TRY(advance(&change, err));
    return change_commit(&change, err);
}

static int check(struct clock clock, struct error *err)
{
    AUTO_ROWS PGresult *rows = NULL;
    int count = db_execute(NULL, &rows, err, clock.query, clock.parameters, clock.parameter_count);

    for (int row = 0; row < count; row++)
        if (begin_if_due(clock, db_text(rows, row, "id"), err) < 0)
            log_warning("%s: %s", db_text(rows, row, "id"), err->message);
    return count;
}

int clocks_check_idleness(struct error *err)
{
    return check((struct clock){idleness, {NULL}, 1}, err);
}

int clocks_roll_checkpoints(struct error *err)
{
    const char *interval = DECIMAL(setting_milliseconds(SETTING_CHECKPOINT_INTERVAL));

    return check((struct clock){rolling, {NULL, interval}, 2}, err);
}
