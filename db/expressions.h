/* Fragments of SQL that statements on several tables share. */
#pragma once

/* Whether a row of `nodes` has reported lately. */
#define NODE_IS_ALIVE "seen_at > now() - interval '10 seconds'"
/* Whether a row of `stores` has reported lately. */
#define STORE_IS_ALIVE "seen_at > now() - interval '30 seconds'"

/* Why the row `n` of `nodes` cannot start, capture or connect a sandbox; NULL if it can. */
#define NODE_FAULT \
    "coalesce((SELECT fault FROM leases WHERE node_id = n.id)," \
    " CASE WHEN (SELECT " STORE_IS_ALIVE " FROM stores WHERE node_id = n.id) IS NOT true" \
    "  THEN 'its snapshot service does not answer' END)"
/* Selects the snapshots that sandboxes would start from, and that node $1 is still uploading. */
#define SOURCES_TO_UPLOAD \
    "SELECT FROM snapshots WHERE node_id = $1 AND NOT durable AND state = 'ready'" \
    " AND failure IS NULL AND is_a_source(id)"

/* The assignments that complete a row of `builds`, and so end its attempt. */
#define BUILD_ENDS "completed_at = now(), recipe = NULL, attempt_id = NULL, builder_id = NULL"

/*
 * A FROM item that lets a statement outside a transaction commit without waiting for the disk. A
 * crash of the server may then lose the change.
 */
#define ASYNC_COMMIT "set_config('synchronous_commit', 'off', true)"

/* The rest are expressions on a row `s` of `sandboxes`. */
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
