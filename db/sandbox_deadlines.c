#include "db/sandbox_deadlines.h"

#include "db/operations.h"

/* clang-format off */
/*
 * Sandbox `s` has no unfinished operation, and none that matches `condition` has failed in the last
 * minute. `IS true` keeps the planner from scanning the recent operations of all sandboxes.
 */
#define IS_QUIET(condition) \
    "NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND completed_at IS NULL)" \
    " AND NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND " condition \
    "  AND state <> 'succeeded' AND (completed_at > now() - interval '1 minute') IS true)"

/*
 * If several deadlines have passed, the one with the most final action applies. Only the end of a
 * lifetime does not wait for other operations.
 */
#define SELECT_PAST_DEADLINE(condition) \
    "SELECT DISTINCT ON (s.id) s.id sandbox_id, action || '_sandbox' kind, due.cause" \
    " FROM sandboxes s, " DEADLINES " WHERE " condition " AND due_at <= now() AND CASE due.cause" \
    "  WHEN 'lifetime' THEN NOT " HAS_DELETE_OPERATION \
    "  ELSE " IS_QUIET("cause = CASE due.cause WHEN 'term' THEN 'term' ELSE cause END") " END" \
    " ORDER BY s.id, array_position('{delete,stop,suspend,pause}', action)"

#define SELECT_DUE_CHECKPOINTS(condition) \
    "SELECT id sandbox_id, 'checkpoint_sandbox' kind, 'rolling' cause FROM sandboxes s" \
    " WHERE " condition " AND unsaved_since < now() - $1::bigint * interval '1 ms'" \
    "  AND " IS_QUIET("cause IS NOT NULL")
/* clang-format on */

int db_sandbox_list_past_deadline(struct db *transaction, const char *id,
                                  struct due_operation **rows, struct error *err)
{
    if (id)
        return db_query(transaction, due_operation, rows, err, SELECT_PAST_DEADLINE("id = $1"), id);
    return db_query(
        transaction, due_operation, rows, err,
        SELECT_PAST_DEADLINE("id = ANY (ARRAY(SELECT id FROM sandboxes WHERE check_at <= now()))"));
}

int db_sandbox_list_due_checkpoints(struct db *transaction, const char *id, int64_t interval_ms,
                                    struct due_operation **rows, struct error *err)
{
    if (id)
        return db_query(transaction, due_operation, rows, err, SELECT_DUE_CHECKPOINTS("id = $2"),
                        DECIMAL(interval_ms), id);
    return db_query(transaction, due_operation, rows, err, SELECT_DUE_CHECKPOINTS("true"),
                    DECIMAL(interval_ms));
}
