#include "services/api/limits/quota.h"

#include "lib/list.h"

#define MAX_KEYS 1000
#define MAX_SIGN_INS 1000
#define MAX_CREDENTIALS 1000
#define MAX_SESSIONS 10000
#define MAX_OPEN_PORTS 256
#define MAX_CHECKPOINTS 10000
#define MAX_LABELLED_SNAPSHOTS 10000
#define MAX_RELEASES 10000
#define MAX_TAGS 10000
#define MAX_CONTEXTS 10000
#define MAX_CONTEXT_GIB 256

#define BUT_FOR(column) " AND " column " IS DISTINCT FROM $2"

/* Each statement takes the owner and the name, and gives `count`. */
static const struct {
    int64_t most;
    const char *owner, *what, *sql;
} quotas[] = {
    /* clang-format off */
    [QUOTA_KEYS] = {MAX_KEYS, "an organization", "API keys",
        "SELECT count(*) FROM api_keys k JOIN orgs o ON o.id = org_id"
        " WHERE $1 IN (o.id, o.name)" BUT_FOR("k.id")},
    [QUOTA_SIGN_INS] = {MAX_SIGN_INS, "a key", "sign-ins",
        "SELECT count(*) FROM sign_ins WHERE key_hash = $1 AND expires_at > now()" BUT_FOR("secret_hash")},
    [QUOTA_CREDENTIALS] = {MAX_CREDENTIALS, "an organization", "credentials",
        "SELECT count(*) FROM credentials WHERE org_id = $1" BUT_FOR("name")},
    [QUOTA_SESSIONS] = {MAX_SESSIONS, "a sandbox", "sessions that are pending or open",
        "SELECT count(*) FROM sessions WHERE sandbox_id = $1 AND state IN ('pending', 'open')"
        " AND token_expires_at > now()" BUT_FOR("id")},
    [QUOTA_OPEN_PORTS] = {MAX_OPEN_PORTS, "a sandbox", "open ports",
        "SELECT count(*) FROM exposures WHERE sandbox_id = $1 AND open" BUT_FOR("port")},
    [QUOTA_CHECKPOINTS] = {MAX_CHECKPOINTS, "a sandbox", "snapshots",
        "SELECT count(*) FROM snapshots WHERE sandbox_id = $1 AND org_id = $2"},
    [QUOTA_LABELLED_SNAPSHOTS] = {MAX_LABELLED_SNAPSHOTS, "an organization", "labelled snapshots",
        "SELECT count(*) FROM snapshots WHERE org_id = $1 AND label IS NOT NULL AND cached_at IS NULL" BUT_FOR("id")},
    [QUOTA_RELEASES] = {MAX_RELEASES, "an organization", "releases of templates",
        "SELECT count(*) FROM template_releases WHERE org_id = $1" BUT_FOR("digest")},
    [QUOTA_TAGS] = {MAX_TAGS, "an organization", "tags of templates",
        "SELECT count(*) FROM template_tags WHERE org_id = $1" BUT_FOR("name || ':' || tag")},
    [QUOTA_CONTEXTS] = {MAX_CONTEXTS, "an organization", "build contexts",
        "SELECT count(*) FROM build_contexts WHERE org_id = $1 AND expires_at > now()" BUT_FOR("hash")},
    [QUOTA_CONTEXT_GIB] = {MAX_CONTEXT_GIB, "an organization", "GiB of build contexts",
        "SELECT sum(size_bytes)::bigint >> 30 AS count FROM build_contexts"
        " WHERE org_id = $1 AND expires_at > now()" BUT_FOR("hash")},
    /* clang-format on */
};

int quota_check(struct request *request, enum quota quota, const char *owner, const char *name,
                struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;

    TRY(untyped_query(NULL, &row, err, quotas[quota].sql, owner, name));
    if (untyped_integer(row, 0, "count") < quotas[quota].most)
        return 0;
    return refuse(request, err, QUOTA_EXCEEDED, "%s may have %ld %s, and this one has that many",
                  quotas[quota].owner, quotas[quota].most, quotas[quota].what);
}

int quota_check_storage(struct request *request, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    int is_full = untyped_query(
        NULL, &row, err,
        "SELECT max_stored_gib FROM orgs WHERE id = $1"
        " AND CASE WHEN max_stored_gib IS NOT NULL THEN max_stored_gib::bigint << 30"
        "  <= (SELECT coalesce(sum(stored_bytes), 0) FROM snapshots WHERE org_id = $1) END",
        request->org_id.text);

    if (is_full <= 0)
        return is_full;
    return refuse(request, err, QUOTA_EXCEEDED,
                  "the organization's snapshots may take %s GiB, and do; delete some",
                  untyped_text(row, 0, "max_stored_gib"));
}

int quota_check_operation(struct request *request, const char *sandbox_id, const char *kind,
                          const json_t *arguments, struct error *err)
{
    const char *org_id = request->org_id.text;

    /* A builder's snapshots are a cache, and a fork of a named snapshot takes none. */
    if (!text_is_one_of(kind, TEXTS("checkpoint_sandbox", "fork_sandbox")) ||
        *request->attempt_id.text || json_get_text(arguments, "snapshot_name"))
        return 0;
    TRY(quota_check_storage(request, err));
    if (json_get_text(arguments, "label"))
        TRY(quota_check(request, QUOTA_LABELLED_SNAPSHOTS, org_id, NULL, err));
    return quota_check(request, QUOTA_CHECKPOINTS, sandbox_id, org_id, err);
}
