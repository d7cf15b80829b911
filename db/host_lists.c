#include "db/host_lists.h"

#include "lib/alloc.h"

#define HOST_LIST_VIEW \
    "json_build_object('name', name, 'hosts', hosts, 'updated_at', updated_at) item"

int db_host_list_view(const char *org_id, const char *name, json_t **view, struct error *err)
{
    return db_query_view(
        view, err, "SELECT " HOST_LIST_VIEW " FROM host_lists WHERE org_id = $1 AND name = $2",
        org_id, name);
}

int db_host_list_list(const char *org_id, struct db_page page, struct page_row **rows,
                      struct error *err)
{
    return db_query(NULL, page_row, rows, err,
                    "SELECT name AS key, " HOST_LIST_VIEW " FROM host_lists"
                    " WHERE org_id = $1 AND name > $2 ORDER BY name LIMIT $3",
                    org_id, page.after ?: "", DECIMAL(page.limit));
}

int db_host_list_count(const char *org_id, const char *except_name, int64_t *count,
                       struct error *err)
{
    return db_query_integer(count, err,
                            "SELECT count(*) AS number FROM host_lists"
                            " WHERE org_id = $1 AND name IS DISTINCT FROM $2",
                            org_id, except_name);
}

int db_host_list_put(const char *org_id, const char *name, const json_t *hosts, json_t **view,
                     struct error *err)
{
    AUTO_FREE char *text = json_serialize(hosts);

    return db_query_view(view, err,
                         "INSERT INTO host_lists VALUES ($1, $2, $3) ON CONFLICT (org_id, name)"
                         " DO UPDATE SET hosts = $3, updated_at = now() RETURNING " HOST_LIST_VIEW,
                         org_id, name, text);
}

int db_host_list_delete(const char *org_id, const char *name, bool *found, struct error *err)
{
    return db_exists(NULL, found, err, "DELETE FROM host_lists WHERE org_id = $1 AND name = $2",
                     org_id, name);
}
