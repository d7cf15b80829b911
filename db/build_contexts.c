#include "db/build_contexts.h"

#include "common/security/build_token.h"

#define FROM_OTHER_CONTEXTS \
    " FROM build_contexts WHERE org_id = $1 AND expires_at > now() AND hash IS DISTINCT FROM $2"

int db_build_context_get_upload(const char *org_id, const char *hash,
                                struct context_upload_row **row, struct error *err)
{
    return db_query(NULL, context_upload_row, row, err,
                    "SELECT upload_id, parts FROM build_contexts WHERE org_id = $1 AND hash = $2",
                    org_id, hash);
}

int db_build_context_view(const char *org_id, const char *hash, json_t **view, struct error *err)
{
    return db_query_view(
        view, err,
        "SELECT json_build_object('hash', hash, 'size_bytes', size_bytes,"
        "  'expires_at', expires_at) item"
        " FROM build_contexts WHERE org_id = $1 AND hash = $2 AND expires_at > now()",
        org_id, hash);
}

int db_build_context_count(const char *org_id, const char *except_hash, int64_t *count,
                           struct error *err)
{
    return db_query_integer(count, err, "SELECT count(*) AS number" FROM_OTHER_CONTEXTS, org_id,
                            except_hash);
}

int db_build_context_sum_gib(const char *org_id, const char *except_hash, int64_t *gib,
                             struct error *err)
{
    return db_query_integer(gib, err,
                            "SELECT sum(size_bytes)::bigint >> 30 AS number" FROM_OTHER_CONTEXTS,
                            org_id, except_hash);
}

int db_build_context_upsert(const struct new_build_context *context, struct error *err)
{
    return db_execute(
        NULL, err,
        "INSERT INTO build_contexts VALUES ($1, $2, $3, $4, $5, now() + $6 * interval '1 hour')"
        " ON CONFLICT (org_id, hash) DO UPDATE SET upload_id = $3, parts = $4,"
        "  size_bytes = $5, expires_at = excluded.expires_at",
        context->org_id, context->hash, context->upload_id, DECIMAL(context->parts),
        DECIMAL(context->size_bytes), DECIMAL(CONTEXT_LIFETIME_HOURS));
}

int db_build_context_purge_expired(struct error *err)
{
    return db_execute(NULL, err,
                      "DELETE FROM build_contexts WHERE expires_at < now() - interval '12 hours'");
}
