#include "services/api/snapshots/snapshots.h"

#include "db/operations.h"
#include "db/snapshots.h"
#include "services/api/http/paging.h"
#include "services/api/sandboxes/sandboxes.h"

int snapshots_list(struct request *request, struct error *err)
{
    const char *sandbox_id = request_parameter(request, "sandbox_id");
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(page_read(request, &page, err));
    if (sandbox_id)
        TRY(sandbox_check_owner(request, err));
    TRY(db_snapshot_list(request->org_id.text, sandbox_id, page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

int snapshot_get(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "snapshot_id");
    json_t *view = NULL;

    TRY(db_snapshot_view(request->org_id.text, request_parameter(request, "sandbox_id"), id, &view,
                         err));
    if (!view)
        return refuse(request, err, NOT_FOUND, "there is no snapshot %s", id);
    return reply_json(request, 200, view);
}

/* An operation that starts to use a snapshot locks its row too, so the check cannot miss one. */
int snapshot_remove(struct request *request, const char *id, struct error *err)
{
    AUTO_ROLLBACK struct db *transaction = NULL;
    bool found, in_use;

    TRY(db_begin(&transaction, err));
    TRY(db_snapshot_lock(transaction, request->org_id.text, id, &found, err));
    if (!found)
        return refuse(request, err, NOT_FOUND, "there is no snapshot %s", id);
    TRY(db_operation_uses_snapshot(transaction, id, &in_use, err));
    if (in_use)
        return refuse(request, err, CONFLICT, "snapshot %s is being taken or restored", id);
    TRY(db_snapshot_delete(transaction, id, err));
    return db_commit(&transaction, err);
}

int snapshot_delete(struct request *request, struct error *err)
{
    TRY(snapshot_remove(request, request_parameter(request, "snapshot_id"), err));
    return reply_no_content(request);
}
