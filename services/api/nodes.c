#include "services/api/nodes.h"

#include "schemas/sql.h"
#include "services/api/paging.h"

int nodes_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS PGresult *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(db_query(NULL, &rows, err,
                 "SELECT id AS key, json_build_object('id', id, 'runtime', runtime, 'accelerator', "
                 "accelerator, 'runtime_reason', runtime_reason,"
                 "  'state', CASE WHEN " NODE_IS_ALIVE " THEN 'ready' ELSE 'lost' END,"
                 "  'capacity', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib),"
                 "  'used', json_build_object('vcpu', used_vcpu, 'memory_mib', used_memory_mib),"
                 "  'warm_vms', (SELECT coalesce(sum(value::int), 0) FROM jsonb_each_text(warm)), "
                 "'seen_at', seen_at) item"
                 " FROM nodes WHERE id > $1 ORDER BY id LIMIT $2",
                 page.after ?: "", DECIMAL(page.limit + 1)));
    return page_reply_rows(request, &page, rows);
}
