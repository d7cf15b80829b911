/* The table `sign_ins`. A row's secret is first a one-time code, and then a token. */
#pragma once

#include "db/results.h"

/* Reads */

/* Counts the key's unexpired sign-ins. `except_hash` may be NULL. */
int db_sign_in_count(const char *key_hash, const char *except_hash, int64_t *count,
                     struct error *err) MUST_CHECK;

/* Writes */

/* Also deletes expired rows. The view is NULL unless `key_hash` is that of an API key itself. */
int db_sign_in_insert(const char *code_hash, const char *key_hash, json_t **view, struct error *err)
    MUST_CHECK;
/* Replaces a code with a token. The view is NULL if the code is unknown, used or expired. */
int db_sign_in_redeem(const char *code_hash, const char *token_hash, json_t **view,
                      struct error *err) MUST_CHECK;
int db_sign_in_delete(const char *secret_hash, bool *deleted, struct error *err) MUST_CHECK;
int db_sign_in_purge_expired(struct error *err) MUST_CHECK;
