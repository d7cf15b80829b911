/*
 * The table `api_keys`, which stores only a hash of each secret. Where a function authenticates,
 * the hash of a sign-in's token stands for the key that began the sign-in.
 */
#pragma once

#include "db/results.h"

/* Rows */

struct new_api_key {
    const char *id, *name, *secret_hash;
    const char *org; /* an organization's id or name */
    bool is_operator;
};

DB_ROW(api_key_owner_row,
    DB_TEXT(org_id)
    DB_BOOL(is_operator)
    DB_INT(requests_per_second)); /* 0 unless the organization has a limit of its own */

DB_ROW(key_hash_row, DB_TEXT(hash));

/* Reads */

int db_api_key_authenticate(const char *hash, struct api_key_owner_row **row, struct error *err)
    MUST_CHECK;
/* `hashes` is an object whose keys are hashes. Gives those that no longer authenticate. */
int db_api_key_list_revoked(const json_t *hashes, struct key_hash_row **rows, struct error *err)
    MUST_CHECK;
/* Gives every hash that authenticates for the organization. */
int db_api_key_list_valid(const char *org_id, struct key_hash_row **rows, struct error *err)
    MUST_CHECK;
int db_api_key_has_secret(const char *id, const char *secret_hash, bool *matches, struct error *err)
    MUST_CHECK;
int db_api_key_list(struct db_page page, struct page_row **rows, struct error *err) MUST_CHECK;
/* `org` is an organization's id or name. `except_id` may be NULL. */
int db_api_key_count(const char *org, const char *except_id, int64_t *count, struct error *err)
    MUST_CHECK;

/* Writes */

/* The view is NULL if there is no such organization. */
int db_api_key_insert(const struct new_api_key *key, json_t **view, struct error *err) MUST_CHECK;
/* Inserts or replaces the operator's key of the organization named "default". */
int db_api_key_set_operator(const char *secret_hash, struct error *err) MUST_CHECK;
int db_api_key_delete(const char *id, bool *deleted, struct error *err) MUST_CHECK;
