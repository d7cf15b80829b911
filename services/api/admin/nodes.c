#include "services/api/admin/nodes.h"

#include "db/nodes.h"
#include "services/api/http/paging.h"

int nodes_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(db_node_list(page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

/* The node's lease is kept, so that any VMs it still has are recognized as superseded. */
int node_delete(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "node_id");
    AUTO_ROWS struct node_deletion_row *node = NULL;

    TRY(db_node_delete_if_unused(id, &node, err));
    if (!node)
        return refuse(request, err, NOT_FOUND, "there is no node '%s'", id);
    if (!node->deleted)
        return refuse(request, err, CONFLICT,
                      "node %s is alive, or still has sandboxes; drain it and stop it first", id);
    return reply_no_content(request);
}
