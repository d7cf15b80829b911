#include "db/credentials.h"

#include "lib/alloc.h"

#define DEFAULT_HEADER "{\"header_name\":\"Authorization\",\"prefix\":\"Bearer \"}"

#define CREDENTIAL_VIEW \
    "header || jsonb_build_object('credential_reference_id', id, 'provider', 'berth'," \
    " 'name', name, 'hosts', hosts, 'created_at', created_at, 'updated_at', updated_at) item"
/* A secret counts its own versions in `e2b`, because adding a host also increases `version`. */
#define E2B_VIEW \
    "json_build_object('secretID', '" E2B_SECRET_PREFIX "' || id, 'name', name," \
    " 'currentVersion', coalesce((e2b ->> 'version')::bigint, version)," \
    " 'metadata', coalesce(e2b -> 'metadata', '{}'), 'randomizedPlaceholder', false," \
    " 'placeholder', '${e2b.secrets.' || name || '}', 'createdAt', created_at," \
    " 'updatedAt', updated_at) item"
#define SELECT_USES \
    "SELECT c.id, c.org_id, sealed, s.id sandbox_id, node_id FROM credentials c JOIN sandboxes s" \
    " ON s.org_id = c.org_id AND credentials_of(network_policy) ? c.id AND state <> 'deleted'"

int db_credential_lock(struct db *transaction, const char *org_id, const char *id,
                       struct credential_row **row, struct error *err)
{
    return db_query(transaction, credential_row, row, err,
                    "SELECT id, name, sealed, version, hosts, e2b IS NOT NULL is_from_e2b"
                    " FROM credentials WHERE id = $1 AND org_id = $2 FOR UPDATE",
                    id, org_id);
}

int db_credential_view(const char *org_id, const char *name, json_t **view, struct error *err)
{
    return db_query_view(
        view, err, "SELECT " CREDENTIAL_VIEW " FROM credentials WHERE org_id = $1 AND name = $2",
        org_id, name);
}

int db_credential_list(const char *org_id, struct db_page page, struct page_row **rows,
                       struct error *err)
{
    return db_query(NULL, page_row, rows, err,
                    "SELECT name AS key, " CREDENTIAL_VIEW
                    " FROM credentials WHERE org_id = $1 AND name > $2 ORDER BY name LIMIT $3",
                    org_id, page.after ?: "", DECIMAL(page.limit));
}

int db_credential_list_hosts(const char *org_id, const char *id, struct credential_host_row **rows,
                             struct error *err)
{
    return db_query(NULL, credential_host_row, rows, err,
                    "SELECT name, jsonb_array_elements_text(hosts) host FROM credentials"
                    " WHERE id = $1 AND org_id = $2",
                    id, org_id);
}

int db_credential_count(const char *org_id, const char *except_name, int64_t *count,
                        struct error *err)
{
    return db_query_integer(count, err,
                            "SELECT count(*) AS number FROM credentials"
                            " WHERE org_id = $1 AND name IS DISTINCT FROM $2",
                            org_id, except_name);
}

int db_credential_list_uses_by_sandbox(const char *sandbox_id, const char *node_id,
                                       struct credential_use_row **rows, struct error *err)
{
    return db_query(NULL, credential_use_row, rows, err,
                    SELECT_USES " WHERE s.id = $1 AND node_id = $2", sandbox_id, node_id);
}

int db_credential_list_uses_by_start_script(const char *snapshot_id, const char *node_id,
                                            struct credential_use_row **rows, struct error *err)
{
    return db_query(NULL, credential_use_row, rows, err,
                    "SELECT c.id, c.org_id, sealed, $1::text sandbox_id, $2::text node_id"
                    " FROM credentials c JOIN start_policy($1) p"
                    "  ON p.org_id = c.org_id AND credentials_of(network_policy) ? c.id"
                    " WHERE EXISTS (SELECT FROM sandboxes"
                    "    WHERE source = $1 AND node_id = $2 AND state <> 'deleted')"
                    "  OR EXISTS (SELECT FROM pool_kinds('', '', 0) WHERE source = $1)",
                    snapshot_id, node_id);
}

int db_credential_list_active_uses(const char *id, struct credential_use_row **rows,
                                   struct error *err)
{
    return db_query(NULL, credential_use_row, rows, err,
                    SELECT_USES " WHERE c.id = $1 AND node_id IS NOT NULL", id);
}

int db_credential_find_use(struct db *transaction, const char *id, struct credential_use_row **row,
                           struct error *err)
{
    return db_query(transaction, credential_use_row, row, err,
                    SELECT_USES " WHERE c.id = $1 AND NOT EXISTS (SELECT FROM operations"
                                " WHERE sandbox_id = s.id AND kind = 'delete_sandbox') LIMIT 1",
                    id);
}

int db_credential_find_e2b(const char *org_id, const char *reference, struct e2b_secret_row **rows,
                           struct error *err)
{
    return db_query(NULL, e2b_secret_row, rows, err,
                    "SELECT id, e2b IS NOT NULL is_from_e2b, " E2B_VIEW
                    " FROM credentials WHERE org_id = $1"
                    "  AND ('" E2B_SECRET_PREFIX "' || id = $2 OR name IN ($2, lower($2)))"
                    " ORDER BY name = $2 DESC",
                    org_id, reference);
}

int db_credential_list_e2b(const char *org_id, struct db_page page, struct page_row **rows,
                           struct error *err)
{
    return db_query(NULL, page_row, rows, err,
                    "SELECT name AS key, " E2B_VIEW " FROM credentials"
                    " WHERE org_id = $1 AND name > $2 ORDER BY name LIMIT $3",
                    org_id, page.after ?: "", DECIMAL(page.limit));
}

int db_credential_insert(const struct new_credential *credential, struct id *id, struct error *err)
{
    AUTO_FREE char *hosts = json_serialize(credential->contents->hosts);
    AUTO_FREE char *header = json_serialize(credential->contents->header);
    AUTO_FREE char *e2b = json_serialize(credential->e2b);

    return db_query_id(NULL, id, err,
                       "INSERT INTO credentials AS c"
                       "  (id, org_id, name, sealed, hosts, header, request_key, e2b)"
                       " VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (org_id, name)"
                       " DO UPDATE SET name = $3 WHERE c.request_key = $7 RETURNING id",
                       credential->id, credential->org_id, credential->name,
                       credential->contents->sealed, hosts ?: "[]", header ?: DEFAULT_HEADER,
                       credential->request_key, e2b);
}

int db_credential_update(struct db *transaction, const char *id,
                         const struct credential_contents *contents, struct error *err)
{
    AUTO_FREE char *hosts = json_serialize(contents->hosts);
    AUTO_FREE char *header = json_serialize(contents->header);

    return db_execute(
        transaction, err,
        "UPDATE credentials SET sealed = $2, hosts = $3, header = coalesce($4, header),"
        "  version = version + 1, updated_at = now() WHERE id = $1",
        id, contents->sealed, hosts ?: "[]", header);
}

int db_credential_delete(struct db *transaction, const char *id, struct error *err)
{
    return db_execute(transaction, err, "DELETE FROM credentials WHERE id = $1", id);
}

int db_credential_update_e2b(const char *id, const json_t *metadata, struct error *err)
{
    AUTO_FREE char *text = json_serialize(metadata);

    return db_execute(
        NULL, err,
        "UPDATE credentials SET e2b = jsonb_strip_nulls(jsonb_build_object("
        "  'version', (e2b ->> 'version')::bigint + 1,"
        "  'metadata', coalesce($2, e2b -> 'metadata'))) WHERE id = $1 AND e2b IS NOT NULL",
        id, text);
}
