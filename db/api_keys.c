#include "db/api_keys.h"

#include "lib/alloc.h"

#define API_KEY_VIEW \
    "json_build_object('id', id, 'org_id', org_id, 'name', name, 'operator', operator," \
    " 'org_name', (SELECT name FROM orgs WHERE id = org_id), 'created_at', created_at) item"

int db_api_key_authenticate(const char *hash, struct api_key_owner_row **row, struct error *err)
{
    return db_query(NULL, api_key_owner_row, row, err,
                    "SELECT org_id, operator is_operator, requests_per_second FROM api_keys"
                    " JOIN orgs ON orgs.id = org_id WHERE secret_hash = coalesce("
                    "  (SELECT key_hash FROM sign_ins"
                    "   WHERE secret_hash = $1 AND redeemed AND expires_at > now()), $1)",
                    hash);
}

int db_api_key_list_revoked(const json_t *hashes, struct key_hash_row **rows, struct error *err)
{
    AUTO_FREE char *text = json_serialize(hashes);

    return db_query(NULL, key_hash_row, rows, err,
                    "SELECT hash FROM json_object_keys($1) hash WHERE NOT key_is_valid(hash)",
                    text);
}

int db_api_key_list_valid(const char *org_id, struct key_hash_row **rows, struct error *err)
{
    return db_query(NULL, key_hash_row, rows, err,
                    "SELECT hash FROM api_keys k, LATERAL (SELECT k.secret_hash hash UNION ALL"
                    "  SELECT secret_hash FROM sign_ins WHERE key_hash = k.secret_hash) hashes"
                    " WHERE org_id = $1 AND key_is_valid(hash)",
                    org_id);
}

int db_api_key_has_secret(const char *id, const char *secret_hash, bool *matches, struct error *err)
{
    return db_exists(NULL, matches, err, "SELECT FROM api_keys WHERE id = $1 AND secret_hash = $2",
                     id, secret_hash);
}

int db_api_key_list(struct db_page page, struct page_row **rows, struct error *err)
{
    return db_query(NULL, page_row, rows, err,
                    "SELECT id AS key, " API_KEY_VIEW
                    " FROM api_keys WHERE id > $1 ORDER BY id LIMIT $2",
                    page.after ?: "", DECIMAL(page.limit));
}

int db_api_key_count(const char *org, const char *except_id, int64_t *count, struct error *err)
{
    return db_query_integer(count, err,
                            "SELECT count(*) AS number FROM api_keys k JOIN orgs o ON o.id = org_id"
                            " WHERE $1 IN (o.id, o.name) AND k.id IS DISTINCT FROM $2",
                            org, except_id);
}

int db_api_key_insert(const struct new_api_key *key, json_t **view, struct error *err)
{
    return db_query_view(view, err,
                         "INSERT INTO api_keys (id, org_id, name, secret_hash, operator)"
                         " SELECT $1, id, $3, $4, $5 FROM orgs WHERE $2 IN (id, name)"
                         " ORDER BY id = $2 DESC LIMIT 1 RETURNING " API_KEY_VIEW,
                         key->id, key->org, key->name, key->secret_hash, DECIMAL(key->is_operator));
}

/* Without the lock, replicas that start together would collide on the unique hash. */
int db_api_key_set_operator(const char *secret_hash, struct error *err)
{
    return db_execute(
        NULL, err,
        "INSERT INTO api_keys (id, org_id, name, secret_hash, operator)"
        " SELECT 'key_' || substr(id, 5), id, 'operator', $1, true FROM orgs WHERE name = 'default'"
        " FOR NO KEY UPDATE ON CONFLICT (id) DO UPDATE SET secret_hash = $1",
        secret_hash);
}

int db_api_key_delete(const char *id, bool *deleted, struct error *err)
{
    return db_exists(NULL, deleted, err, "DELETE FROM api_keys WHERE id = $1", id);
}
