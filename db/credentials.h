/* The table `credentials`. Each value is stored encrypted, in base64, in the column `sealed`. */
#pragma once

#include "db/results.h"

/* To E2B's clients a credential is a secret, whose id is this followed by the credential's. */
#define E2B_SECRET_PREFIX "sec_"

/* Rows */

/* What each version of a credential sets. */
struct credential_contents {
    char *sealed;
    json_t *hosts;
    json_t *header; /* NULL for the default, or to keep the present one */
};

struct new_credential {
    const char *id, *org_id, *name;
    const char *request_key; /* identifies a repeat of the request */
    const struct credential_contents *contents;
    const json_t *e2b; /* NULL unless it is created through E2B's API */
};

DB_ROW(credential_row,
    DB_TEXT(id)
    DB_TEXT(name)
    DB_TEXT(sealed)
    DB_INT(version)
    DB_JSON(hosts)
    DB_BOOL(is_from_e2b));

DB_ROW(credential_host_row,
    DB_TEXT(name)
    DB_TEXT(host));

/* A credential, and a sandbox whose network policy uses it. */
DB_ROW(credential_use_row,
    DB_TEXT(id)
    DB_TEXT(org_id)
    DB_TEXT(sealed)
    DB_TEXT(sandbox_id)
    DB_TEXT(node_id));

DB_ROW(e2b_secret_row,
    DB_TEXT(id)
    DB_BOOL(is_from_e2b)
    DB_JSON(item));

/* Reads */

/* Reads the row, and locks it until the transaction ends. */
int db_credential_lock(struct db *transaction, const char *org_id, const char *id,
                       struct credential_row **row, struct error *err) MUST_CHECK;
int db_credential_view(const char *org_id, const char *name, json_t **view, struct error *err)
    MUST_CHECK;
int db_credential_list(const char *org_id, struct db_page page, struct page_row **rows,
                       struct error *err) MUST_CHECK;
int db_credential_list_hosts(const char *org_id, const char *id, struct credential_host_row **rows,
                             struct error *err) MUST_CHECK;
/* `except_name` may be NULL. */
int db_credential_count(const char *org_id, const char *except_name, int64_t *count,
                        struct error *err) MUST_CHECK;
/* Gives nothing unless the sandbox is on that node. */
int db_credential_list_uses_by_sandbox(const char *sandbox_id, const char *node_id,
                                       struct credential_use_row **rows, struct error *err)
    MUST_CHECK;
/* The same for a template's disk, if the node has a sandbox or a pool to boot it for. */
int db_credential_list_uses_by_start_script(const char *snapshot_id, const char *node_id,
                                            struct credential_use_row **rows, struct error *err)
    MUST_CHECK;
/* Lists the credential's uses by sandboxes that are on a node. */
int db_credential_list_active_uses(const char *id, struct credential_use_row **rows,
                                   struct error *err) MUST_CHECK;
/* Finds one use by a sandbox that is not being deleted. */
int db_credential_find_use(struct db *transaction, const char *id, struct credential_use_row **row,
                           struct error *err) MUST_CHECK;
/* `reference` is a secret's id or name. The first row is the best match. */
int db_credential_find_e2b(const char *org_id, const char *reference, struct e2b_secret_row **rows,
                           struct error *err) MUST_CHECK;
int db_credential_list_e2b(const char *org_id, struct db_page page, struct page_row **rows,
                           struct error *err) MUST_CHECK;

/* Writes */

/* Gives the new id, the earlier id for a repeated request, or none if the name is taken. */
int db_credential_insert(const struct new_credential *credential, struct id *id, struct error *err)
    MUST_CHECK;
/* Stores the next version. */
int db_credential_update(struct db *transaction, const char *id,
                         const struct credential_contents *contents, struct error *err) MUST_CHECK;
int db_credential_delete(struct db *transaction, const char *id, struct error *err) MUST_CHECK;
/* Counts a new version of a secret that was created through E2B's API. `metadata` may be NULL. */
int db_credential_update_e2b(const char *id, const json_t *metadata, struct error *err) MUST_CHECK;
