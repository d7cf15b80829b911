#include "services/api/limits/quota.h"

#include "db/api_keys.h"
#include "db/build_contexts.h"
#include "db/credentials.h"
#include "db/exposures.h"
#include "db/host_lists.h"
#include "db/orgs.h"
#include "db/sessions.h"
#include "db/sign_ins.h"
#include "db/snapshots.h"
#include "db/template_releases.h"
#include "db/template_tags.h"

#define MAX_KEYS 1000
#define MAX_SIGN_INS 1000
#define MAX_CREDENTIALS 1000
#define MAX_HOST_LISTS 100
#define MAX_SESSIONS 10000
#define MAX_OPEN_PORTS 256
#define MAX_CHECKPOINTS 10000
#define MAX_LABELLED_SNAPSHOTS 10000
#define MAX_RELEASES 10000
#define MAX_TAGS 10000
#define MAX_CONTEXTS 10000
#define MAX_CONTEXT_GIB 256

static const struct {
    int64_t maximum;
    int (*count)(const char *owner, const char *except, int64_t *count, struct error *err);
    const char *owner, *things; /* for the error message */
} quotas[] = {
    /* clang-format off */
    [QUOTA_KEYS] = {MAX_KEYS, db_api_key_count, "an organization", "API keys"},
    [QUOTA_SIGN_INS] = {MAX_SIGN_INS, db_sign_in_count, "a key", "sign-ins"},
    [QUOTA_CREDENTIALS] = {MAX_CREDENTIALS, db_credential_count, "an organization", "credentials"},
    [QUOTA_HOST_LISTS] = {MAX_HOST_LISTS, db_host_list_count, "an organization", "lists of hosts"},
    [QUOTA_SESSIONS] = {MAX_SESSIONS, db_session_count_active,
                        "a sandbox", "sessions that are pending or open"},
    [QUOTA_OPEN_PORTS] = {MAX_OPEN_PORTS, db_exposure_count_open, "a sandbox", "open ports"},
    [QUOTA_CHECKPOINTS] = {MAX_CHECKPOINTS, db_snapshot_count_of_sandbox, "a sandbox", "snapshots"},
    [QUOTA_LABELLED_SNAPSHOTS] = {MAX_LABELLED_SNAPSHOTS, db_snapshot_count_labelled,
                                  "an organization", "labelled snapshots"},
    [QUOTA_RELEASES] = {MAX_RELEASES, db_template_release_count,
                        "an organization", "releases of templates"},
    [QUOTA_TAGS] = {MAX_TAGS, db_template_tag_count, "an organization", "tags of templates"},
    [QUOTA_CONTEXTS] = {MAX_CONTEXTS, db_build_context_count, "an organization", "build contexts"},
    [QUOTA_CONTEXT_GIB] = {MAX_CONTEXT_GIB, db_build_context_sum_gib,
                           "an organization", "GiB of build contexts"},
    /* clang-format on */
};

int quota_check(struct request *request, enum quota quota, const char *owner, const char *name,
                struct error *err)
{
    int64_t count;

    TRY(quotas[quota].count(owner, name, &count, err));
    if (count < quotas[quota].maximum)
        return 0;
    return refuse(request, err, QUOTA_EXCEEDED, "%s may have %ld %s, and this one has that many",
                  quotas[quota].owner, quotas[quota].maximum, quotas[quota].things);
}

int quota_check_storage(struct request *request, struct error *err)
{
    AUTO_ROWS struct storage_limit_row *full = NULL;

    TRY(db_org_find_full_storage(request->org_id.text, &full, err));
    if (!full)
        return 0;
    return refuse(
        request, err, QUOTA_EXCEEDED,
        "the organization's snapshots may take %ld GiB, and have reached that; delete some",
        full->max_stored_gib);
}

int quota_check_operation(struct request *request, const char *sandbox_id, enum operation_kind kind,
                          const json_t *arguments, struct error *err)
{
    const char *org_id = request->org_id.text;

    if (kind != OP_CHECKPOINT && kind != OP_FORK)
        return 0;
    /* A builder's snapshots are only a cache, and a fork of a named snapshot takes no new one. */
    if (*request->attempt_id.text || json_get_text(arguments, "snapshot_name"))
        return 0;
    TRY(quota_check_storage(request, err));
    if (json_get_text(arguments, "label"))
        TRY(quota_check(request, QUOTA_LABELLED_SNAPSHOTS, org_id, NULL, err));
    return quota_check(request, QUOTA_CHECKPOINTS, sandbox_id, org_id, err);
}
