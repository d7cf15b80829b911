/* The table `build_contexts`: uploaded archives, whose bytes are in object storage. */
#pragma once

#include "db/results.h"

/* Rows */

struct new_build_context {
    const char *org_id, *hash, *upload_id;
    int64_t parts, size_bytes;
};

DB_ROW(context_upload_row,
    DB_TEXT(upload_id)
    DB_INT(parts));

/* Reads */

/* Also finds an expired context, which a build that has started may still need. */
int db_build_context_get_upload(const char *org_id, const char *hash,
                                struct context_upload_row **row, struct error *err) MUST_CHECK;
/* These three leave out expired contexts. `except_hash` may be NULL. */
int db_build_context_view(const char *org_id, const char *hash, json_t **view, struct error *err)
    MUST_CHECK;
int db_build_context_count(const char *org_id, const char *except_hash, int64_t *count,
                           struct error *err) MUST_CHECK;
int db_build_context_sum_gib(const char *org_id, const char *except_hash, int64_t *gib,
                             struct error *err) MUST_CHECK;

/* Writes */

/* Inserts a context, or replaces the one with its hash. It expires in CONTEXT_LIFETIME_HOURS. */
int db_build_context_upsert(const struct new_build_context *context, struct error *err) MUST_CHECK;
/* An expired context is kept for a while, since a build that is running may still use it. */
int db_build_context_purge_expired(struct error *err) MUST_CHECK;
