#include "db/idempotency_keys.h"

#include "db/purge.h"

/* This need not wait for the disk, because the request's next commit flushes it too. */
int db_idempotency_key_insert(const char *org_id, const char *key_hash, const char *request_hash,
                              const char *uuid, struct idempotency_key_row **row, struct error *err)
{
    return db_query(NULL, idempotency_key_row, row, err,
                    "INSERT INTO idempotency_keys AS k (org_id, key_hash, request_hash, uuid)"
                    " SELECT $1, $2, $3, $4 FROM " ASYNC_COMMIT
                    " ON CONFLICT (org_id, key_hash) DO UPDATE SET uuid = k.uuid"
                    " RETURNING request_hash, uuid, reply",
                    org_id, key_hash, request_hash, uuid);
}

int db_idempotency_key_set_reply(const char *org_id, const char *key_hash, const char *reply,
                                 struct error *err)
{
    return db_execute(NULL, err,
                      "UPDATE idempotency_keys SET reply = $3 WHERE org_id = $1 AND key_hash = $2",
                      org_id, key_hash, reply);
}

int db_idempotency_key_release(const char *org_id, const char *key_hash, struct error *err)
{
    return db_execute(
        NULL, err,
        "DELETE FROM idempotency_keys WHERE org_id = $1 AND key_hash = $2 AND reply IS NULL",
        org_id, key_hash);
}

int db_idempotency_key_purge_expired(const char *lifetime, int64_t max_age_ms, struct error *err)
{
    return db_delete_in_steps(
        err,
        "DELETE FROM idempotency_keys WHERE " NEXT_STEP_OF(
            "idempotency_keys",
            "created_at < now() - least($2::interval, $3::bigint * interval '1 ms')"),
        lifetime, DECIMAL(max_age_ms));
}
