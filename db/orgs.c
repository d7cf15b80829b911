#include "db/orgs.h"

#include "lib/alloc.h"

#define ORG_VIEW \
    "json_build_object('id', id, 'name', name, 'created_at', created_at," \
    " 'limits', json_build_object('sandboxes', max_sandboxes, 'vcpu', max_vcpu," \
    "  'memory_mib', max_memory_mib, 'stored_gib', max_stored_gib," \
    "  'requests_per_second', requests_per_second)," \
    " 'used', (SELECT to_json(used) FROM org_usage(orgs.id) used)) item"
#define LIMIT_COLUMNS "max_sandboxes, max_vcpu, max_memory_mib, max_stored_gib, requests_per_second"

int db_org_find(const char *org, struct id *id, struct error *err)
{
    return db_query_id(NULL, id, err,
                       "SELECT id FROM orgs WHERE $1 IN (id, name) ORDER BY id = $1 DESC", org);
}

int db_org_list(struct db_page page, struct page_row **rows, struct error *err)
{
    return db_query(NULL, page_row, rows, err,
                    "SELECT id AS key, " ORG_VIEW " FROM orgs WHERE id > $1 ORDER BY id LIMIT $2",
                    page.after ?: "", DECIMAL(page.limit));
}

int db_org_find_full_storage(const char *id, struct storage_limit_row **row, struct error *err)
{
    return db_query(
        NULL, storage_limit_row, row, err,
        "SELECT max_stored_gib FROM orgs WHERE id = $1"
        " AND CASE WHEN max_stored_gib IS NOT NULL THEN max_stored_gib::bigint << 30"
        "  <= (SELECT coalesce(sum(stored_bytes), 0) FROM snapshots WHERE org_id = $1) END",
        id);
}

int db_org_lock_vm_quota(struct db *transaction, const char *id, struct org_vm_quota_row **row,
                         struct error *err)
{
    /* A single statement would see the usage as it was before it waited for the lock. */
    db_defer(transaction, "SELECT FROM orgs WHERE id = $1 FOR NO KEY UPDATE", id);
    return db_query(transaction, org_vm_quota_row, row, err,
                    "SELECT coalesce(max_vcpu, -1) max_vcpu, used.vcpu::bigint used_vcpu,"
                    "  coalesce(max_memory_mib, -1) max_memory_mib,"
                    "  used.memory_mib::bigint used_memory_mib"
                    " FROM orgs, org_usage(id) used WHERE id = $1",
                    id);
}

int db_org_check_sandbox_quota(struct db *transaction, const char *id, int64_t count,
                               struct org_refusal_row **refusal, struct error *err)
{
    return db_query(transaction, org_refusal_row, refusal, err,
                    "SELECT reason FROM sandbox_quota_refusal($1, $2) reason"
                    " WHERE reason IS NOT NULL",
                    id, DECIMAL(count));
}

int db_org_insert_default(const char *id, struct error *err)
{
    return db_execute(
        NULL, err, "INSERT INTO orgs (id, name) VALUES ($1, 'default') ON CONFLICT DO NOTHING", id);
}

int db_org_insert(const char *id, const char *name, const json_t *limits, json_t **view,
                  struct error *err)
{
    AUTO_FREE char *columns = json_serialize(limits);

    return db_query_view(view, err,
                         "INSERT INTO orgs (id, name, " LIMIT_COLUMNS ")"
                         " SELECT $1, $2, " LIMIT_COLUMNS
                         " FROM jsonb_populate_record(NULL::orgs, $3)"
                         " ON CONFLICT DO NOTHING RETURNING " ORG_VIEW,
                         id, name, columns);
}

int db_org_set_limits(const char *org, const json_t *limits, json_t **view, struct error *err)
{
    AUTO_FREE char *columns = json_serialize(limits);

    return db_query_view(view, err,
                         "UPDATE orgs SET (" LIMIT_COLUMNS ") ="
                         "  (SELECT " LIMIT_COLUMNS " FROM jsonb_populate_record(orgs, $2))"
                         " WHERE id = (SELECT id FROM orgs WHERE $1 IN (id, name)"
                         "  ORDER BY id = $1 DESC LIMIT 1) RETURNING " ORG_VIEW,
                         org, columns);
}
