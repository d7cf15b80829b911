/*
 * The table `snapshots`. A snapshot's files are kept for as long as it has a row. Rows are deleted
 * by the SQL function forget_snapshot, which keeps the tree of snapshots connected.
 */
#pragma once

#include "db/results.h"
#include "schemas/codec/record.h"
#include "schemas/lifecycle.h"

/* The label of a snapshot that was taken through E2B's API is this, followed by any name. */
#define E2B_LABEL_PREFIX "e2b:"

/* Rows */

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

/* Why the disk of an ended VM is kept as a snapshot. */
enum salvaged_disk_origin {
    SALVAGED_DISK_RECOVERY,   /* the sandbox will boot from it */
    SALVAGED_DISK_SUPERSEDED, /* the sandbox has had another VM since */
    SALVAGED_DISK_DAMAGED,    /* it may lack a write that the guest had synced */
};

struct salvaged_disk {
    const char *snapshot_id, *sandbox_id, *node_id;
    struct shape shape;
    enum salvaged_disk_origin origin;
    bool follows_source; /* its parent is the sandbox's current source */
};

DB_ROW(snapshot_location_row,
    DB_TEXT(node_id)
    DB_TEXT(machine)
    DB_BOOL(durable));

DB_ROW(durable_source_row,
    DB_TEXT(id)
    DB_ENUM(type, snapshot_type));

DB_ROW(named_snapshot_row,
    DB_TEXT(id)
    DB_ENUM(type, snapshot_type)
    DB_BOOL(has_sandbox_size));

/* A snapshot in a store that is either not needed, or else not yet durable. */
DB_ROW(surveyed_snapshot_row,
    DB_TEXT(id)
    DB_BOOL(is_needed));

/* Reads */

/* Locks the row until the transaction ends. */
int db_snapshot_lock(struct db *transaction, const char *org_id, const char *id, bool *found,
                     struct error *err) MUST_CHECK;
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
/*
 * Finds the newest snapshot with this id or label, among the sandbox's own and the one that it was
 * created from. The snapshot cannot be deleted until the transaction ends.
 */
int db_snapshot_lock_named(struct db *transaction, const char *sandbox_id, const char *name,
                           struct named_snapshot_row **row, struct error *err) MUST_CHECK;
int db_snapshot_find_location(struct db *transaction, const char *id,
                              struct snapshot_location_row **row, struct error *err) MUST_CHECK;
/* Finds out whether the only copy of the snapshot is on a lost node. */
int db_snapshot_is_unreachable(struct db *transaction, const char *id, bool *is_unreachable,
                               struct error *err) MUST_CHECK;
/*
 * Finds the nearest durable snapshot among a sandbox's source and its ancestors, or else the last
 * durable source that the sandbox had. `*row` is NULL if there is neither.
 */
int db_snapshot_find_durable_source(struct db *transaction, const char *sandbox_id,
                                    struct durable_source_row **row, struct error *err) MUST_CHECK;
/*
 * Looks up the snapshots that a store asks about, and leaves out those that are needed and durable.
 * A snapshot without a row is needed while it is a template, a sandbox's source, or one that a
 * store builds on. That last use only avoids storing pages twice, so it expires after an hour.
 */
int db_snapshot_check_survey(const struct store_survey *survey, struct surveyed_snapshot_row **rows,
                             struct error *err) MUST_CHECK;
/*
 * Finds the sandbox whose snapshot comes `offset` rows after those of the sandbox `after`, in order
 * of sandbox id. `*row` is NULL if the table ends first.
 */
int db_snapshot_seek_sandbox(const char *after, int64_t offset, struct id_value_row **row,
                             struct error *err) MUST_CHECK;

/* Writes */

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
/* Inserts the row of a snapshot that an operation is about to take, so that it is not collected. */
void db_snapshot_begin(struct db *transaction, const char *id, enum snapshot_type type,
                       const char *operation_id);
/* These two end the capture of a snapshot. They do nothing to one that is not being captured. */
void db_snapshot_mark_ready(struct db *transaction, const char *id);
void db_snapshot_mark_failed(struct db *transaction, const char *id, const char *failure);
/* Records that the node has uploaded its snapshot, or has failed to. */
int db_snapshot_record_upload(const char *node_id, const struct capture *upload, struct error *err)
    MUST_CHECK;
/* `*inserted` is false if the snapshot is already recorded, or the sandbox has been deleted. */
int db_snapshot_insert_salvaged_disk(struct db *transaction, const struct salvaged_disk *disk,
                                     bool *inserted, struct error *err) MUST_CHECK;
/*
 * Makes a snapshot the checkpoint that an operation asks for, with the operation's label. If that
 * is a rolling one, nothing changes. `*found` is false if the snapshot has been deleted or has a
 * different label.
 */
int db_snapshot_make_checkpoint(struct db *transaction, const char *id, const char *operation_id,
                                bool *found, struct error *err) MUST_CHECK;
void db_snapshot_forget(struct db *transaction, const char *id);
/* Deletes the snapshots of a deleted sandbox, except for ready ones that have a label. */
void db_snapshot_forget_unlabelled(struct db *transaction, const char *sandbox_id);
/* Deletes the cached build steps that no build has used for `age`, which is an SQL interval. */
int db_snapshot_purge_build_cache(const char *age, struct error *err) MUST_CHECK;
/*
 * Deletes old automatic snapshots of the sandboxes whose ids come after `after` and up to `last`,
 * which is NULL for no limit. Ages are counted in checkpoint intervals. All snapshots are kept up
 * to 12 intervals (an hour, by default), then the first of each 12 up to 288 (a day), and then the
 * first of each 288 up to 2016 (a week).
 */
int db_snapshot_thin(const char *after, const char *last, int64_t interval_ms, struct error *err)
    MUST_CHECK;
