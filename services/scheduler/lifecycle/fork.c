#include "services/scheduler/lifecycle/fork.h"

#include "lib/alloc.h"
#include "services/scheduler/lifecycle/sandbox.h"

#define CHILDREN \
    "ANY (ARRAY(SELECT jsonb_array_elements_text(result -> 'sandbox_ids') FROM operations WHERE " \
    "id = $1))"

static void add_child(struct change *change, const struct snapshot *snapshot, const char *id)
{
    db_defer(
        change->transaction,
        "INSERT INTO sandboxes (id, source, source_type, snapshot_id, state, desired, parent_id,"
        "    metadata, org_id, template, template_digest, vcpu, memory_mib, disk_mib, env,"
        "    network_policy, idle_policy, max_lifetime_ms, rolling, e2b, term_action,"
        "    retention_ms, term_ms)"
        "  SELECT $2, $3, $4, $3, 'creating', 'running', id,"
        "    coalesce($5::jsonb -> 'metadata', metadata), org_id, template, template_digest, vcpu,"
        "    memory_mib, disk_mib, env, network_policy, idle_policy, max_lifetime_ms, rolling, e2b,"
        "    term_action, retention_ms, coalesce(($5 ->> 'term_ms')::bigint, term_ms)"
        "  FROM sandboxes WHERE id = $1",
        change->sandbox_id, id, snapshot->id.text, snapshot->type,
        change_text(change, "op_arguments"));
    change_request(change, id, "create_sandbox", NULL);
}

int copies_make(struct change *change, const struct snapshot *snapshot, struct error *err)
{
    json_auto_t *arguments = untyped_json(change->row, 0, "op_arguments");
    json_auto_t *ids = json_array();
    AUTO_RESULT PGresult *quota = NULL;

    TRY(untyped_query(change->transaction, &quota, err,
                      "SELECT sandbox_quota_refusal($1, $2) refusal", change_text(change, "org_id"),
                      DECIMAL(json_get_integer(arguments, "count"))));
    if (untyped_text(quota, 0, "refusal"))
        return change_refuse(change, "quota_exceeded", "%s", untyped_text(quota, 0, "refusal"));

    for (int64_t left = json_get_integer(arguments, "count"); left > 0; left--) {
        struct id id = id_new("sbx_");

        add_child(change, snapshot, id.text);
        json_array_append_new(ids, json_string(id.text));
    }

    AUTO_FREE char *ids_text = json_serialize(ids);
    db_defer(change->transaction,
             "UPDATE operations SET state = 'running', progress = 'starting the copies',"
             "  started_at = coalesce(started_at, clock_timestamp()),"
             "  result = coalesce(result, '{}') || jsonb_build_object('type', 'fork',"
             "    'snapshot_id', $2::text, 'sandbox_ids', $3::jsonb) WHERE id = $1",
             change_text(change, "op_id"), snapshot->id.text, ids_text);
    TRY(change_reload(change, err));
    return 0;
}

/* Returns how many are not gone yet. */
static int delete_children(struct change *change, struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int count = untyped_query(change->transaction, &rows, err,
                              "SELECT id, EXISTS (SELECT FROM operations WHERE sandbox_id = s.id"
                              "    AND kind = 'delete_sandbox') doomed"
                              " FROM sandboxes s WHERE id = " CHILDREN " AND state <> 'deleted'",
                              change_text(change, "op_id"));

    for (int row = 0; row < count; row++)
        if (!untyped_boolean(rows, row, "doomed"))
            change_request(change, untyped_text(rows, row, "id"), "delete_sandbox", NULL);
    return count;
}

int copies_await(struct change *change, struct error *err)
{
    AUTO_RESULT PGresult *worst = NULL;
    int found, left;

    TRY(found =
            untyped_query(change->transaction, &worst, err,
                          "SELECT error_code, error FROM operations WHERE sandbox_id = " CHILDREN
                          "  AND kind = 'create_sandbox' AND state <> 'succeeded'"
                          " ORDER BY completed_at LIMIT 1",
                          change_text(change, "op_id")));
    if (!found)
        return change_succeed(change, NULL);
    if (untyped_boolean(change->row, 0, "op_superseded")) {
        TRY(delete_children(change, err));
        return change_cancel(change);
    }
    if (!untyped_text(worst, 0, "error"))
        return 0;
    TRY(left = delete_children(change, err));
    return left ? 0
                : change_refuse(change, untyped_text(worst, 0, "error_code"),
                                "a copy did not start, so none is kept: %s",
                                untyped_text(worst, 0, "error"));
}
