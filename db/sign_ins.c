#include "db/sign_ins.h"

#include "db/purge.h"

#define CODE_LIFETIME "interval '2 minutes'"
#define TOKEN_LIFETIME "interval '12 hours'"

int db_sign_in_count(const char *key_hash, const char *except_hash, int64_t *count,
                     struct error *err)
{
    return db_query_integer(count, err,
                            "SELECT count(*) AS number FROM sign_ins WHERE key_hash = $1"
                            " AND expires_at > now() AND secret_hash IS DISTINCT FROM $2",
                            key_hash, except_hash);
}

int db_sign_in_insert(const char *code_hash, const char *key_hash, json_t **view, struct error *err)
{
    return db_query_view(view, err,
                         "WITH expired AS (DELETE FROM sign_ins WHERE expires_at < now())"
                         " INSERT INTO sign_ins (secret_hash, key_hash, expires_at)"
                         " SELECT $1, secret_hash, now() + " CODE_LIFETIME
                         " FROM api_keys WHERE secret_hash = $2"
                         " RETURNING json_build_object('expires_at', expires_at) item",
                         code_hash, key_hash);
}

int db_sign_in_redeem(const char *code_hash, const char *token_hash, json_t **view,
                      struct error *err)
{
    return db_query_view(
        view, err,
        "UPDATE sign_ins s"
        " SET secret_hash = $2, redeemed = true, expires_at = now() + " TOKEN_LIFETIME
        " FROM api_keys k JOIN orgs ON orgs.id = org_id"
        " WHERE s.secret_hash = $1 AND NOT redeemed AND expires_at > now()"
        "  AND k.secret_hash = key_hash"
        " RETURNING json_build_object('org_name', orgs.name, 'operator', operator,"
        "  'expires_at', expires_at) item",
        code_hash, token_hash);
}

int db_sign_in_delete(const char *secret_hash, bool *deleted, struct error *err)
{
    return db_exists(NULL, deleted, err, "DELETE FROM sign_ins WHERE secret_hash = $1",
                     secret_hash);
}

int db_sign_in_purge_expired(struct error *err)
{
    return db_delete_in_steps(
        err, "DELETE FROM sign_ins WHERE " NEXT_STEP_OF("sign_ins", "expires_at < now()"));
}
