#include "db/pools.h"

#include "common/template.h"
#include "db/nodes.h"
#include "lib/alloc.h"

/* SQL that lists every warm pool and its contents. `count` is the size of the default pool. */
#define POOL_KINDS(count) "pool_kinds('" DEFAULT_TEMPLATE "', '" DEFAULT_TAG "', " count ")"

#define POOL_VIEW \
    "json_build_object('id', id, 'org_id', nullif(org_id, '')," \
    " 'template', template, 'snapshot_id', snapshot_id, 'minimum', minimum, 'maximum', maximum," \
    " 'resources', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib," \
    "  'disk_mib', disk_mib)," \
    " 'ready', (SELECT coalesce(sum((warm ->> concat_ws('/', source, p.vcpu, p.memory_mib," \
    "  disk_mib))::int), 0) FROM nodes WHERE " NODE_IS_ALIVE ")) item"

int db_pool_view(const char *id, json_t **view, struct error *err)
{
    return db_query_view(view, err, "SELECT " POOL_VIEW " FROM " POOL_KINDS("0") " p WHERE id = $1",
                         id);
}

int db_pool_list(int64_t default_size, struct db_page page, struct page_row **rows,
                 struct error *err)
{
    return db_query(NULL, page_row, rows, err,
                    "SELECT id AS key, " POOL_VIEW
                    " FROM " POOL_KINDS("$1") " p WHERE id > $2 ORDER BY id LIMIT $3",
                    DECIMAL(default_size), page.after ?: "", DECIMAL(page.limit));
}

int db_pool_list_vm_kinds(const char *default_count, struct pooled_vm_kind_row **rows,
                          struct error *err)
{
    return db_query(NULL, pooled_vm_kind_row, rows, err,
                    "SELECT source, vcpu, memory_mib, disk_mib, max(source_type) source_type,"
                    "  max(minimum) minimum, max(maximum) maximum,"
                    "  bool_or(snapshot_id IS NOT NULL) is_of_snapshot"
                    " FROM " POOL_KINDS("$1") " GROUP BY 1, 2, 3, 4",
                    default_count);
}

int db_pool_upsert(const char *id, const json_t *columns, int64_t minimum, int64_t maximum,
                   struct error *err)
{
    AUTO_FREE char *text = json_serialize(columns);

    return db_execute(NULL, err,
                      "INSERT INTO pools SELECT $1, org_id, name, tag, digest, snapshot_id, vcpu,"
                      "  memory_mib, disk_mib, $3, $4 FROM json_populate_record(NULL::pools, $2)"
                      " ON CONFLICT (id) DO UPDATE SET minimum = $3, maximum = $4",
                      id, text, DECIMAL(minimum), DECIMAL(maximum));
}

int db_pool_delete(const char *id, bool *deleted, struct error *err)
{
    return db_exists(NULL, deleted, err, "DELETE FROM pools WHERE id = $1", id);
}
