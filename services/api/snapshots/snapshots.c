#include "services/api/snapshots/snapshots.h"

#include "services/api/http/paging.h"
#include "services/api/sandboxes/sandboxes.h"

#define SNAPSHOT_ITEM \
    "json_build_object('id', id, 'sandbox_id', sandbox_id, 'parent_id', parent_id," \
    " 'snapshot_type', type, 'state', state, 'label', label, 'origin', origin," \
    " 'retention_tier', CASE WHEN label IS NOT NULL THEN 'labelled'" \
    "  WHEN origin IN ('checkpoint', 'fork', 'superseded', 'damaged')" \
    "  THEN 'sandbox' ELSE 'rolling' END," \
    " 'durable', durable, 'stored_bytes', stored_bytes, 'size_bytes', stored_bytes," \
    " 'resources', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib," \
    "  'disk_mib', disk_mib)," \
    " 'template', template, 'template_digest', template_digest, 'failure_reason', failure," \
    " 'created_at', created_at) item"

int snapshots_list(struct request *request, struct error *err)
{
    const char *sandbox_id = request_parameter(request, "sandbox_id");
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;

    TRY(page_read(request, &page, err));
    if (sandbox_id)
        TRY(sandbox_check_owner(request, err));
    TRY(untyped_search(
        &rows, err,
        "SELECT id AS key, " SNAPSHOT_ITEM " FROM snapshots"
        " WHERE org_id = $1 AND id < coalesce($2, '~') AND ($4::text IS NULL OR sandbox_id = $4)"
        "  AND cached_at IS NULL ORDER BY id DESC LIMIT $3",
        request->org_id.text, page.after, DECIMAL(page.limit + 1), sandbox_id));
    return page_reply_rows(&page, rows, err);
}

int snapshot_get(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "snapshot_id");
    AUTO_RESULT PGresult *row = NULL;
    int found =
        untyped_query(NULL, &row, err,
                      "SELECT " SNAPSHOT_ITEM " FROM snapshots"
                      " WHERE id = $1 AND org_id = $2 AND sandbox_id = coalesce($3, sandbox_id)",
                      id, request->org_id.text, request_parameter(request, "sandbox_id"));

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no snapshot %s", id);
    return reply_json(request, 200, untyped_json(row, 0, "item"));
}

/* An operation that takes a snapshot up holds its row until it has named it. */
int snapshot_forget(struct request *request, const char *id, struct error *err)
{
    AUTO_ROLLBACK struct db *transaction = NULL;
    int found, users;

    TRY(db_begin(&transaction, err));
    TRY(found = untyped_query(transaction, NULL, err,
                              "SELECT FROM snapshots WHERE id = $1 AND org_id = $2 FOR UPDATE", id,
                              request->org_id.text));
    if (!found)
        return refuse(request, err, NOT_FOUND, "there is no snapshot %s", id);
    TRY(users = untyped_query(
            transaction, NULL, err,
            "SELECT FROM operations WHERE completed_at IS NULL AND snapshot_id = $1", id));
    if (users)
        return refuse(request, err, CONFLICT, "snapshot %s is being taken or restored", id);
    TRY(untyped_query(transaction, NULL, err, "SELECT forget_snapshot($1)", id));
    return db_commit(&transaction, err);
}

int snapshot_delete(struct request *request, struct error *err)
{
    TRY(snapshot_forget(request, request_parameter(request, "snapshot_id"), err));
    return reply_nothing(request);
}
