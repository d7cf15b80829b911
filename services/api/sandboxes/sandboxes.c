#include "services/api/sandboxes/sandboxes.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/api/http/paging.h"
#include "services/api/sandboxes/idle_policy.h"
#include "services/api/sandboxes/metadata.h"
#include "services/api/sandboxes/operations.h"

/* clang-format off */
#define CONDITION(type, status, reason, message) \
    "json_build_object('condition_type', '" type "', 'status', (" status ")::text," \
    " 'reason', " reason ", 'message', " message ")"
#define CONDITION_OF_STATE(type) \
    CONDITION(type, "state = 'running'", "state", "coalesce(failure, 'the sandbox is ' || state)")
/* NULL unless its node holds its writes. */
#define CONDITION_OF_HOLD \
    "CASE state WHEN 'running' THEN (SELECT " \
    CONDITION("ready", "false", "'out_of_space'", "disk_holds ->> s.id") \
    " FROM nodes n WHERE n.id = s.node_id AND disk_holds ? s.id) END"

#define SANDBOX_ITEM \
    "json_build_object('id', id, 'name', name, 'state', state," \
    " 'failure_code', CASE state WHEN 'failed' THEN 'runtime_failure' END," \
    " 'conditions', json_build_array(coalesce(" CONDITION_OF_HOLD ", " \
        CONDITION_OF_STATE("ready") "), " CONDITION_OF_STATE("network_ready") ")," \
    " 'template', template, 'template_digest', template_digest," \
    " 'resources', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib, 'disk_mib', disk_mib)," \
    " 'metadata', metadata, 'runtime', runtime, 'accelerator', accelerator, 'node_id', node_id," \
    " 'parent_id', parent_id, 'snapshot_id', snapshot_id, 'recovery', recovery," \
    " 'latest_snapshot_id', CASE WHEN source_type <> 'template' THEN nearest_snapshot(source) END," \
    " 'rolling_checkpoints', rolling, 'expires_at', " EXPIRES_AT "," \
    " 'idle_timeout', " IDLE_TIMEOUT ", 'idle_action', " SOLE_STAGE("action") "," \
    " 'created_at', created_at, 'updated_at', updated_at) item"
/* clang-format on */

#define STATES \
    "creating,starting,running,pausing,paused,resuming,suspending,suspended,restoring,migrating," \
    "stopping,stopped,failed,deleting"

static int check_states(struct request *request, const char *wanted, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(wanted);

    for (char *rest = copy, *state; (state = strsep(&rest, ","));) {
        AUTO_FREE char *between_commas = xasprintf(",%s,", state);

        if (!strstr("," STATES ",", between_commas))
            return refuse_field(request, err, "state", "must be one or more of " STATES);
    }
    return 0;
}

/* The metadata.KEY filters, as a JSON object of text. */
static json_t *wanted_metadata(const struct request *request)
{
    json_t *filter = json_object();
    const char *name;
    json_t *value;

    json_object_foreach (request->http->query, name, value) {
        AUTO_FREE char *key = text_after(name, "metadata.")
                                  ? text_to_valid_utf8(text_after(name, "metadata."))
                                  : NULL;

        if (key)
            json_object_set_new(filter, key, json_text(json_string_value(value)));
    }
    return filter;
}

int sandboxes_list(struct request *request, struct error *err)
{
    const char *states = json_get_text(request->http->query, "state");
    AUTO_METADATA_FILTER struct metadata_filter filter =
        metadata_filter_of(wanted_metadata(request));
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(check_states(request, states, err));
    TRY(untyped_search(
        &rows, err,
        "SELECT id AS key, " SANDBOX_ITEM " FROM sandboxes s"
        " WHERE org_id = $1 AND state <> 'deleted' AND id < coalesce($2, '~')"
        "  AND attempt_id IS NULL AND ($4::text IS NULL OR state = ANY (string_to_array($4, ',')))"
        "  AND " HAS_METADATA("$5", "$6") " ORDER BY id DESC LIMIT $3",
        request->org_id.text, page.after, DECIMAL(page.limit + 1), states, filter.pairs,
        filter.path));
    return page_reply_rows(&page, rows, err);
}

int sandbox_get(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "sandbox_id");
    AUTO_RESULT PGresult *row = NULL;
    int found =
        untyped_query(NULL, &row, err,
                      "SELECT " SANDBOX_ITEM
                      " FROM sandboxes s WHERE id = $1 AND org_id = $2 AND state <> 'deleted'",
                      id, request->org_id.text);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
    return reply_json(request, 200, untyped_json(row, 0, "item"));
}

int sandbox_delete(struct request *request, struct error *err)
{
    return operation_submit(request, "delete_sandbox", NULL, err);
}

int sandbox_check_owner(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "sandbox_id");
    int found =
        untyped_query(NULL, NULL, err,
                      "SELECT FROM sandboxes WHERE id = $1 AND org_id = $2 AND state <> 'deleted'",
                      id, request->org_id.text);

    return found > 0 ? 0 : found ?: refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
}
