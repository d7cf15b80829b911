#include "db/sandbox_views.h"

#include "db/sandboxes.h"
#include "lib/alloc.h"
#include "lib/list.h"

#define CPU_PERIOD_US "100000"
/* Only this many pairs of a metadata filter are looked up in the index. */
#define INDEXED_PAIRS 8

/* clang-format off */
#define CONDITION(type, status, reason, message) \
    "json_build_object('condition_type', '" type "', 'status', (" status ")::text," \
    " 'reason', " reason ", 'message', " message ")"
#define STATE_CONDITION(type) \
    CONDITION(type, "state = 'running'", "state", "coalesce(failure, 'the sandbox is ' || state)")
/* NULL unless its disk writes are blocked, or it is waiting for a download. */
#define WAITING_CONDITION \
    "CASE state WHEN 'running' THEN (SELECT " \
    CONDITION("ready", "false", "disk_holds -> s.id ->> 'reason'", "disk_holds -> s.id ->> 'message'") \
    " FROM nodes n WHERE n.id = s.node_id AND disk_holds ? s.id) END"

#define SANDBOX_VIEW \
    "json_build_object('id', id, 'name', name, 'state', state," \
    " 'failure_code', CASE state WHEN 'failed' THEN 'runtime_failure' END," \
    " 'conditions', json_build_array(coalesce(" WAITING_CONDITION ", " \
        STATE_CONDITION("ready") "), " STATE_CONDITION("network_ready") ")," \
    " 'template', template, 'template_digest', template_digest," \
    " 'resources', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib, 'disk_mib', disk_mib)," \
    " 'metadata', metadata, 'runtime', runtime, 'accelerator', accelerator, 'node_id', node_id," \
    " 'parent_id', parent_id, 'snapshot_id', snapshot_id, 'recovery', recovery," \
    " 'latest_snapshot_id', CASE WHEN source_type <> 'template' THEN nearest_snapshot(source) END," \
    " 'rolling_checkpoints', rolling, 'expires_at', " SANDBOX_EXPIRES_AT "," \
    " 'idle_timeout', " SANDBOX_IDLE_TIMEOUT ", 'idle_action', " SANDBOX_SOLE_IDLE_STAGE("action") "," \
    " 'created_at', created_at, 'updated_at', updated_at)"

#define IS_VISIBLE_TO_E2B \
    "s.state NOT IN ('creating', 'deleted') AND desired <> 'deleted' AND attempt_id IS NULL"
#define E2B_STATE "CASE WHEN " SANDBOX_SHOULD_RUN " THEN 'running' ELSE 'paused' END"
#define E2B_VIEW \
    "jsonb_build_object('sandboxID', replace(substr(id, 5), '-', '')," \
    " 'templateID', coalesce(template, ''), 'alias', coalesce(template, '')," \
    " 'clientID', '" E2B_CLIENT_ID "', 'envdVersion', '" E2B_ENVD_VERSION "'," \
    " 'startedAt', created_at, 'endAt', coalesce(" SANDBOX_EXPIRES_AT ", rested_at, 'now')," \
    " 'cpuCount', vcpu, 'memoryMB', memory_mib, 'diskSizeMB', disk_mib, 'state', " E2B_STATE "," \
    " 'metadata', (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each_text(metadata))," \
    " 'pausedRetentionSeconds', retention_ms / 1000, 'expiresAt', " RETENTION_ENDS_AT ")"
#define E2B_DETAILS \
    "coalesce(e2b, '{}') || jsonb_strip_nulls(jsonb_build_object(" \
    " 'pauseMode', CASE s.state WHEN 'suspended' THEN 'full' WHEN 'stopped' THEN 'filesystem' END," \
    " 'lifecycle', jsonb_build_object('autoResume', idle_policy -> 'wake_on' ? 'access'," \
    "  'onTimeout', CASE term_action WHEN 'delete' THEN 'kill' ELSE 'pause' END)))"
/* clang-format on */

/* `pairs` names the parameter with the whole filter, and `path` the one from metadata_path. */
#define HAS_METADATA(pairs, path) \
    "(" path "::jsonpath IS NULL OR (metadata <> '{}' AND metadata @@ " path "))" \
    " AND NOT EXISTS (SELECT FROM jsonb_each_text(" pairs ") wanted" \
    "  WHERE metadata ->> wanted.key IS DISTINCT FROM wanted.value)"

/* Whether the text could also stand for a stored boolean or integer. */
static bool is_literal(const char *text)
{
    return text_is_one_of(text, TEXTS("true", "false", DECIMAL(strtoll(text, NULL, 10))));
}

static void append_comparison(struct buffer *path, const char *key, const json_t *value)
{
    json_auto_t *key_json = json_string(key);
    AUTO_FREE char *name = json_serialize(key_json);
    AUTO_FREE char *quoted = json_serialize(value);

    buffer_printf(path, "%s($.%s == %s", path->length ? " && " : "", name, quoted);
    if (is_literal(json_string_value(value)))
        buffer_printf(path, " || $.%s == %s", name, json_string_value(value));
    buffer_printf(path, ")");
}

/* Returns a filter as a jsonpath, which the index can serve, or NULL if the filter is empty. */
static char *metadata_path(json_t *metadata)
{
    struct buffer path = {0};
    size_t count = 0;
    const char *key;
    json_t *value;

    json_object_foreach (metadata, key, value)
        if (count++ < INDEXED_PAIRS)
            append_comparison(&path, key, value);
    return count ? buffer_take_text(&path) : NULL;
}

int db_sandbox_view(const char *org_id, const char *id, json_t **view, struct error *err)
{
    return db_query_view(view, err,
                         "SELECT " SANDBOX_VIEW " item FROM sandboxes s"
                         " WHERE id = $1 AND org_id = $2 AND state <> 'deleted'",
                         id, org_id);
}

int db_sandbox_list(const char *org_id, const char *states, json_t *metadata, struct db_page page,
                    struct page_row **rows, struct error *err)
{
    AUTO_FREE char *pairs = json_serialize(metadata);
    AUTO_FREE char *path = metadata_path(metadata);

    return db_search(
        page_row, rows, err,
        "SELECT id AS key, " SANDBOX_VIEW " item FROM sandboxes s"
        " WHERE org_id = $1 AND state <> 'deleted' AND id < coalesce($2, '~')"
        "  AND attempt_id IS NULL AND ($4::text IS NULL OR state = ANY (string_to_array($4, ',')))"
        "  AND " HAS_METADATA("$5", "$6") " ORDER BY id DESC LIMIT $3",
        org_id, page.after, DECIMAL(page.limit), states, pairs, path);
}

int db_sandbox_view_limits(const char *id, json_t **view, struct error *err)
{
    return db_query_view(view, err,
                         "SELECT json_build_object('sandbox_id', id,"
                         "  'cpu_max', vcpu * " CPU_PERIOD_US " || ' " CPU_PERIOD_US "',"
                         "  'memory_max', memory_mib::bigint << 20) item"
                         " FROM sandboxes WHERE id = $1",
                         id);
}

int db_sandbox_summarize(const char *org_id, const char *key, const char *value, int64_t limit,
                         struct sandbox_summary_row **rows, struct error *err)
{
    return db_search(
        sandbox_summary_row, rows, err,
        "SELECT concat(id, ' ', state, ' ', template, ', forked from ' || parent_id,"
        "  ', checkpoints: ' || (SELECT string_agg(id, ' ' ORDER BY id) FROM snapshots"
        "    WHERE sandbox_id = s.id AND origin = 'checkpoint' AND state = 'ready'), E'\\n') line"
        " FROM sandboxes s WHERE org_id = $1 AND state <> 'deleted'"
        "  AND metadata <> '{}' AND metadata @> jsonb_build_object($2::text, $3::text)"
        " ORDER BY id LIMIT $4",
        org_id, key, value, DECIMAL(limit));
}

int db_sandbox_get_e2b(const char *org_id, const char *id, struct e2b_sandbox_row **row,
                       struct error *err)
{
    return db_query(NULL, e2b_sandbox_row, row, err,
                    "SELECT state, desired, " SANDBOX_SHOULD_RUN " is_running,"
                    "  term_ms IS NOT NULL has_term, template, vcpu, e2b"
                    " FROM sandboxes s WHERE id = $1 AND org_id = $2 AND " IS_VISIBLE_TO_E2B,
                    id, org_id);
}

int db_sandbox_view_e2b(const char *org_id, const char *id, struct e2b_sandbox_view_row **row,
                        struct error *err)
{
    return db_query(NULL, e2b_sandbox_view_row, row, err,
                    "SELECT template, " E2B_VIEW " || " E2B_DETAILS " item"
                    " FROM sandboxes s WHERE id = $1 AND org_id = $2 AND " IS_VISIBLE_TO_E2B,
                    id, org_id);
}

int db_sandbox_list_e2b(const char *org_id, const struct e2b_sandbox_filter *filter,
                        struct db_page page, struct page_row **rows, struct error *err)
{
    AUTO_FREE char *pairs = json_serialize(filter->metadata);
    AUTO_FREE char *path = metadata_path(filter->metadata);

    return db_search(
        page_row, rows, err,
        "SELECT id AS key, " E2B_VIEW " item FROM sandboxes s"
        " WHERE org_id = $1 AND s.state <> 'deleted' AND " IS_VISIBLE_TO_E2B "  AND " HAS_METADATA(
            "$8",
            "$9") "  AND ($2::text IS NULL OR CASE $4 WHEN 'asc' THEN id > $2 ELSE id < $2 END)"
                  "  AND (" E2B_STATE " = ANY (string_to_array($5, ','))) IS NOT false"
                  "  AND (created_at >= $6) IS NOT false"
                  "  AND ($7::text IS NULL OR $7 IN (template, split_part(template, ':', 1), "
                  "snapshot_id))"
                  " ORDER BY CASE $4 WHEN 'asc' THEN id END, id DESC LIMIT $3",
        org_id, page.after, DECIMAL(page.limit), filter->oldest_first ? "asc" : "desc",
        filter->states, filter->created_after, filter->template, pairs, path);
}

int db_sandbox_get_e2b_ingress(const char *id, struct e2b_ingress_row **row, struct error *err)
{
    return db_query(NULL, e2b_ingress_row, row, err,
                    "SELECT org_id, e2b #>> '{network,maskRequestHost}' host_mask,"
                    "  e2b #> '{network,allowPublicTraffic}' = 'true' is_public"
                    " FROM sandboxes WHERE id = $1 AND state <> 'deleted'",
                    id);
}

int db_sandbox_read_e2b_log(const char *org_id, const char *id, int64_t start_ms, int64_t limit,
                            struct e2b_log_row **rows, struct error *err)
{
    return db_query(NULL, e2b_log_row, rows, err,
                    "SELECT to_json(completed_at) #>> '{}' AS time,"
                    "  CASE WHEN error IS NULL THEN 'info' ELSE 'error' END AS level,"
                    "  concat(kind, ' ', state, ' (' || cause || ')', ': ' || error) message"
                    " FROM operations WHERE org_id = $1 AND sandbox_id = $2"
                    "  AND extract(epoch FROM completed_at) * 1000 >= $3::bigint"
                    " ORDER BY completed_at LIMIT $4",
                    org_id, id, DECIMAL(start_ms), DECIMAL(limit));
}
