/*
 * Reads from `sandboxes` when timers expire: the idle policy, lifetime, term, retention and rolling
 * checkpoint. The macros are expressions on a row `s` of that table.
 */
#pragma once

#include "db/results.h"
#include "schemas/lifecycle.h"

#define LIFETIME_ENDS_AT "s.created_at + s.max_lifetime_ms * interval '1 ms'"
/* NULL unless it has a retention, and is suspended or stopped other than by closing its node. */
#define RETENTION_ENDS_AT \
    "CASE WHEN s.state IN ('suspended', 'stopped') AND s.wakes_with IS NULL" \
    " THEN s.rested_at + s.retention_ms * interval '1 ms' END"

/* A FROM item with a row for each stage of its idle policy. The next two apply to such a row. */
#define IDLE_STAGES \
    "jsonb_to_recordset(s.idle_policy -> 'stages')" \
    " stage (clock text, at_ms bigint, action text, extension_ms bigint)"
#define STAGE_DUE_AT \
    "at_ms * interval '1 ms' + CASE clock WHEN 'access_idle' THEN s.accessed_at" \
    " WHEN 'command_idle' THEN s.commanded_at ELSE greatest(s.accessed_at," \
    "  least(s.busy_at, s.accessed_at + extension_ms * interval '1 ms')) END"
#define STAGE_APPLIES \
    "CASE action WHEN 'pause' THEN s.state = 'running'" \
    " WHEN 'suspend' THEN s.state IN ('running', 'paused')" \
    " WHEN 'stop' THEN s.state IN ('running', 'paused', 'suspended') ELSE action = 'delete' END"

/* clang-format off */
/* A FROM item with the action, cause and time of each deadline that would change sandbox `s`. */
#define DEADLINES \
    "LATERAL (SELECT * FROM (" \
    "  SELECT action, 'idle' cause, " STAGE_DUE_AT " due_at FROM " IDLE_STAGES \
    "  UNION ALL SELECT 'delete', 'lifetime', " LIFETIME_ENDS_AT \
    "  UNION ALL SELECT s.term_action, 'term', s.term_ends_at" \
    "  UNION ALL SELECT 'delete', 'retention', " RETENTION_ENDS_AT ") deadline" \
    " WHERE s.state <> 'deleted' AND " STAGE_APPLIES ") due"
/* clang-format on */

/* An operation that a timer of the sandbox calls for. */
DB_ROW(due_operation,
    DB_TEXT(sandbox_id)
    DB_ENUM(kind, operation_kind)
    DB_ENUM(cause, operation_cause));

/* Lists what passed deadlines call for, in one sandbox or, if `id` is NULL, in all. */
int db_sandbox_list_past_deadline(struct db *transaction, const char *id,
                                  struct due_operation **rows, struct error *err) MUST_CHECK;
/* Lists the rolling checkpoints that are due, of one sandbox or, if `id` is NULL, of all. */
int db_sandbox_list_due_checkpoints(struct db *transaction, const char *id, int64_t interval_ms,
                                    struct due_operation **rows, struct error *err) MUST_CHECK;
