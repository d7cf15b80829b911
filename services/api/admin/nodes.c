#include "services/api/admin/nodes.h"

#include "db/expressions.h"
#include "services/api/http/paging.h"

int nodes_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(untyped_query(
        NULL, &rows, err,
        "SELECT id AS key, json_build_object('id', id, 'runtime', runtime,"
        "  'accelerator', accelerator, 'runtime_reason', runtime_reason,"
        "  'state', CASE WHEN NOT " NODE_IS_ALIVE " THEN 'lost'"
        "    WHEN NOT closed AND leaving_since IS NULL THEN"
        "      CASE WHEN " NODE_FAULT " IS NULL THEN 'ready' ELSE 'unhealthy' END"
        "    WHEN used_vcpu > 0 THEN 'draining' ELSE 'closed' END,"
        "  'fault', " NODE_FAULT ","
        "  'capacity', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib),"
        "  'used', json_build_object('vcpu', used_vcpu, 'memory_mib', used_memory_mib),"
        "  'sandboxes', (SELECT count(*) FROM sandboxes WHERE node_id = n.id),"
        "  'warm_vms', (SELECT coalesce(sum(value::int), 0) FROM jsonb_each_text(warm)),"
        "  'seen_at', seen_at) item"
        " FROM nodes n LEFT JOIN leases ON node_id = id WHERE id > $1 ORDER BY id LIMIT $2",
        page.after ?: "", DECIMAL(page.limit + 1)));
    return page_reply_rows(&page, rows, err);
}

/* Its lease stays, so that VMs which it may still have are known to be superseded. */
int node_forget(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "node_id");
    AUTO_RESULT PGresult *row = NULL;
    int found;

    TRY(found = untyped_query(NULL, &row, err,
                              "WITH gone AS (DELETE FROM nodes WHERE id = $1 AND used_vcpu = 0"
                              "  AND NOT " NODE_IS_ALIVE " RETURNING id)"
                              " SELECT EXISTS (SELECT FROM gone) gone FROM nodes WHERE id = $1",
                              id));
    if (!found)
        return refuse(request, err, NOT_FOUND, "there is no such node");
    if (!untyped_boolean(row, 0, "gone"))
        return refuse(request, err, CONFLICT,
                      "node %s is alive, or still has sandboxes; drain it and stop it first", id);
    return reply_nothing(request);
}
