/*
 * The table `e2b_token_holders`: the keys that have been given E2B's tokens for each sandbox. The
 * listings leave out keys that have been revoked.
 */
#pragma once

#include "db/results.h"

/* Rows */

DB_ROW(token_holder_row,
    DB_TEXT(sandbox_id)
    DB_TEXT(org_id)
    DB_TEXT(key_hash));

/* Reads */

int db_e2b_token_holder_list(const char *sandbox_id, struct token_holder_row **rows,
                             struct error *err) MUST_CHECK;
/* Lists the holders for the newest sandboxes that are not deleted, in all organizations. */
int db_e2b_token_holder_list_newest(int64_t limit, struct token_holder_row **rows,
                                    struct error *err) MUST_CHECK;

/* Writes */

/* Does nothing if the row exists. */
int db_e2b_token_holder_insert(const char *sandbox_id, const char *key_hash, struct error *err)
    MUST_CHECK;
