/* SQL that the API and the scheduler must agree on. */
#pragma once

/* Of a row of `nodes`. */
#define NODE_IS_ALIVE "seen_at > now() - interval '10 seconds'"
/* Of a row of `stores`. */
#define STORE_IS_ALIVE "seen_at > now() - interval '30 seconds'"

/* Of a row `n` of `nodes`: why it cannot start, capture or connect a sandbox; NULL if it can. */
#define NODE_FAULT \
    "coalesce((SELECT fault FROM leases WHERE node_id = n.id)," \
    " CASE WHEN (SELECT " STORE_IS_ALIVE " FROM stores WHERE node_id = n.id) IS NOT true" \
    "  THEN 'its snapshot service does not answer' END)"
/* The snapshots that sandboxes would start from, and that node $1 is still uploading. */
#define SOURCES_TO_UPLOAD \
    "SELECT FROM snapshots WHERE node_id = $1 AND NOT durable AND state = 'ready'" \
    " AND failure IS NULL AND is_a_source(id)"

/* What is set in a row of `builds` that ends, which also ends its attempt. */
#define BUILD_ENDS "completed_at = now(), recipe = NULL, attempt_id = NULL, builder_id = NULL"

/* As a FROM item, spares a statement that is alone the wait for the disk. */
#define UNHURRIED "set_config('synchronous_commit', 'off', true)"

/* The rest is of a row `s` of `sandboxes`. */
#define LIFETIME_ENDS_AT "s.created_at + s.max_lifetime_ms * interval '1 ms'"
/* NULL unless it is at rest by its user's choice, and has a retention. */
#define RETENTION_ENDS_AT \
    "CASE WHEN s.state IN ('suspended', 'stopped') AND s.wakes_with IS NULL" \
    " THEN s.rested_at + s.retention_ms * interval '1 ms' END"

/* A row for each stage of its idle policy, which the next two are about. */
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
