/* The table `idempotency_keys`, which maps each key to one request, one UUID and maybe a reply. */
#pragma once

#include "db/results.h"

/* Rows */

DB_ROW(idempotency_key_row,
    DB_TEXT(request_hash)
    DB_TEXT(uuid)
    DB_JSON(reply));

/* Writes */

/* Inserts the key unless it exists. Always gives its row, which may be an earlier request's. */
int db_idempotency_key_insert(const char *org_id, const char *key_hash, const char *request_hash,
                              const char *uuid, struct idempotency_key_row **row, struct error *err)
    MUST_CHECK;
/* `reply` is JSON text. */
int db_idempotency_key_set_reply(const char *org_id, const char *key_hash, const char *reply,
                                 struct error *err) MUST_CHECK;
/* Deletes the key unless it has a reply. */
int db_idempotency_key_release(const char *org_id, const char *key_hash, struct error *err)
    MUST_CHECK;
/* Deletes the keys that are older than either `lifetime`, an SQL interval, or `max_age_ms`. */
int db_idempotency_key_purge_expired(const char *lifetime, int64_t max_age_ms, struct error *err)
    MUST_CHECK;
