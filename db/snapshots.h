/* The table `snapshots`. A snapshot's files are kept for as long as it has a row. */
#pragma once

#include "db/results.h"
#include "schemas/lifecycle.h"

/* The label of a snapshot that was taken through E2B's API is this, followed by any name. */
#define E2B_LABEL_PREFIX "e2b:"

DB_ROW(snapshot_source_row,
    DB_TEXT(id)
    DB_ENUM(type, snapshot_type)
    DB_TEXT(template)
    DB_TEXT(template_digest) /* without "sha256:" */
    DB_INT(vcpu)
    DB_INT(memory_mib)
    DB_INT(disk_mib));

DB_ROW(snapshot_state_row,
    DB_TEXT(state)
    DB_BOOL(is_ready));

DB_ROW(cached_step_row,
    DB_TEXT(snapshot_id)
    DB_BOOL(is_released));

DB_ROW(e2b_snapshot_row,
    DB_TEXT(id)
    DB_JSON(env));

/* Locks the row until the transaction ends. */
int db_snapshot_lock(struct db *transaction, const char *org_id, const char *id, bool *found,
                     struct error *err) MUST_CHECK;
/* Deletes the row, and gives the snapshot's children to its parent. */
int db_snapshot_delete(struct db *transaction, const char *id, struct error *err) MUST_CHECK;
/*
 * Finds the result of a build step by its cache key, and marks it as used. A release counts as the
 * result of its last step, whose key is its digest.
 */
int db_snapshot_use_cached_step(const char *org_id, const char *key, struct cached_step_row **rows,
                                struct error *err) MUST_CHECK;
/*
 * Stores the sandbox's environment in the snapshot, and makes it a disk snapshot unless
 * `keeps_memory` is set. The view has E2B's form.
 */
int db_snapshot_adapt_for_e2b(const char *id, const char *sandbox_id, bool keeps_memory,
                              json_t **view, struct error *err) MUST_CHECK;

/* In these two, `sandbox_id` is NULL for the snapshots of any sandbox. */
int db_snapshot_view(const char *org_id, const char *sandbox_id, const char *id, json_t **view,
                     struct error *err) MUST_CHECK;
int db_snapshot_list(const char *org_id, const char *sandbox_id, struct db_page page,
                     struct page_row **rows, struct error *err) MUST_CHECK;
/* Reads what is needed to start a VM from the snapshot, if that is ready. */
int db_snapshot_get_source(const char *org_id, const char *id, struct snapshot_source_row **row,
                           struct error *err) MUST_CHECK;
int db_snapshot_get_state(const char *org_id, const char *id, struct snapshot_state_row **row,
                          struct error *err) MUST_CHECK;
/* Lists the sandbox's own snapshots, and the one that it was created from. */
int db_snapshot_list_related(const char *sandbox_id, struct id_value_row **rows, struct error *err)
    MUST_CHECK;

/* `sandbox_id` and `name` may be NULL. A name matches an id, or a label with any tag. */
int db_snapshot_list_e2b(const char *org_id, const char *sandbox_id, const char *name,
                         struct db_page page, struct page_row **rows, struct error *err) MUST_CHECK;
/* Finds the ready snapshots with that id or that label, newest first. */
int db_snapshot_find_e2b(const char *org_id, const char *id, const char *label,
                         struct e2b_snapshot_row **rows, struct error *err) MUST_CHECK;

int db_snapshot_count_of_sandbox(const char *sandbox_id, const char *org_id, int64_t *count,
                                 struct error *err) MUST_CHECK;
/* `except_id` may be NULL. */
int db_snapshot_count_labelled(const char *org_id, const char *except_id, int64_t *count,
                               struct error *err) MUST_CHECK;
/* Counts the snapshots that sandboxes would start from, and that only this node has so far. */
int db_snapshot_count_pending_uploads(const char *node_id, int *count, struct error *err)
    MUST_CHECK;
