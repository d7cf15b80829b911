/* The scheduler's statements on the table `sandboxes`. */
#pragma once

#include "db/scheduler/helpers.h"
#include "schemas/lifecycle.h"
#include "schemas/scheduling.h"

/* A sandbox with its node and its oldest unfinished operation, whose columns start with op_. */
DB_ROW(sandbox_lifecycle_row,
    DB_TEXT(id)
    DB_TEXT(org_id)
    DB_TEXT(parent_id)
    DB_ENUM(state, sandbox_state)
    DB_ENUM(desired, sandbox_state)
    DB_TEXT(failure)
    DB_INT(revision)
    DB_INT(generation)
    DB_INT(timeline)
    DB_TEXT(node_id)
    DB_TEXT(runtime)
    DB_TEXT(accelerator)
    DB_TEXT(machine)
    DB_TEXT(source)
    DB_ENUM(source_type, snapshot_type)
    DB_ENUM(last_disk, last_disk)
    DB_INT(vcpu)
    DB_INT(memory_mib)
    DB_INT(disk_mib)
    DB_TEXT(network_policy)
    DB_TEXT(wakes_with)
    DB_TEXT(term_ends_at)
    DB_TEXT(node_instance_id)
    DB_BOOL(auto_wake)
    DB_BOOL(is_for_build)
    DB_BOOL(org_has_quota)
    DB_BOOL(node_is_alive)
    DB_BOOL(node_is_closed)
    DB_BOOL(has_more_operations)
    DB_BOOL(delete_is_queued)
    DB_TEXT(op_id)
    DB_ENUM(op_kind, operation_kind)
    DB_ENUM(op_cause, operation_cause)
    DB_ENUM(op_state, operation_state)
    DB_ENUM(op_prior_state, sandbox_state)
    DB_TEXT(op_snapshot_id)
    DB_ENUM(op_snapshot_type, snapshot_type)
    DB_INT(op_age_ms)
    DB_TEXT(op_snapshot_name)
    DB_TEXT(op_closing_node_id)
    DB_INT(op_fork_count)
    DB_BOOL(op_activates)
    DB_BOOL(op_moves)
    DB_BOOL(op_has_children));

/* New values for the columns that the lifecycle owns. Empty text means NULL. */
struct sandbox_lifecycle_update {
    const char *id;
    enum sandbox_state state, desired;
    const char *failure;
    int64_t revision, generation, timeline;
    const char *node_id, *runtime, *accelerator, *machine;
    const char *source;
    enum snapshot_type source_type;
    enum last_disk last_disk;
    bool auto_wake;
    const char *wakes_with;
    bool sets_updated_at, restarts_idle_timers;
};

/* What the column `recovery` tells the sandbox's user. */
struct sandbox_recovery_note {
    const char *cause, *source, *lost, *snapshot_id;
};

DB_ROW(sandbox_on_node,
    DB_TEXT(id)
    DB_INT(generation)
    DB_INT(revision)
    DB_BOOL(is_in_desired_state));

DB_ROW(sandbox_to_wake,
    DB_TEXT(id)
    DB_TEXT(org_id));

DB_ROW(forked_sandbox,
    DB_TEXT(id)
    DB_BOOL(has_delete_operation));

/* An operation that a timer of the sandbox calls for. */
DB_ROW(due_operation,
    DB_TEXT(sandbox_id)
    DB_ENUM(kind, operation_kind)
    DB_ENUM(cause, operation_cause));

/* Reads a sandbox that the transaction has locked. */
int db_sandbox_load_lifecycle(struct db *transaction, const char *id,
                              struct sandbox_lifecycle_row **row, struct error *err) MUST_CHECK;
/* Waits for the lock on a sandbox's row, and reads it. `*row` is NULL if there is none. */
int db_sandbox_lock_lifecycle(struct db *transaction, const char *id,
                              struct sandbox_lifecycle_row **row, struct error *err) MUST_CHECK;
/* Locks and reads those of the sandboxes that no other transaction has locked. Never waits. */
int db_sandbox_try_lock_lifecycles(struct db *transaction, const char *const *ids,
                                   struct sandbox_lifecycle_row **rows, struct error *err)
    MUST_CHECK;
/* Adds a row to `updates`, for db_sandbox_save_lifecycles. */
void db_sandbox_add_lifecycle_update(struct db_records *updates,
                                     const struct sandbox_lifecycle_update *update);
/* Writes the updates, if there are any. This is the only statement that changes a state. */
void db_sandbox_save_lifecycles(struct db *transaction, struct db_records *updates);
/*
 * Sets the columns that are named in an operation's arguments; a null one gets its default.
 * Changes nothing, and sets `*applied` to false, if that would resize a sandbox that is not
 * stopped.
 */
int db_sandbox_apply_arguments(struct db *transaction, const char *id, const char *operation_id,
                               bool *applied, struct error *err) MUST_CHECK;
/* Records that a snapshot is being taken, which postpones the next rolling checkpoint. */
void db_sandbox_note_capture(struct db *transaction, const char *id);
void db_sandbox_note_recovery(struct db *transaction, const char *id,
                              const struct sandbox_recovery_note *note);
/* `ends_at` is a timestamp as the database gave it, or NULL. */
void db_sandbox_set_term_end(struct db *transaction, const char *id, const char *ends_at);
/* Inserts a child of a fork, with its parent's settings unless the fork's arguments give others. */
void db_sandbox_insert_child(struct db *transaction, const char *id, const char *fork_id,
                             const char *snapshot_id, enum snapshot_type snapshot_type);
/* Lists the children of a fork operation that have not been deleted. */
int db_sandbox_list_children(struct db *transaction, const char *fork_id,
                             struct forked_sandbox **children, struct error *err) MUST_CHECK;
int db_sandbox_list_on_node(const char *node_id, struct sandbox_on_node **rows, struct error *err)
    MUST_CHECK;
int db_sandbox_list_on_lost_nodes(struct id_value_row **rows, struct error *err) MUST_CHECK;
/* Lists the suspended sandboxes that should wake when the node opens, and have no operation. */
int db_sandbox_list_waking_with(struct db *transaction, const char *node_id,
                                struct sandbox_to_wake **rows, struct error *err) MUST_CHECK;
/* Lists the sandboxes of build attempts that have ended, unless they are being deleted. */
int db_sandbox_list_left_by_builds(struct id_value_row **rows, struct error *err) MUST_CHECK;
/* Records the guests as busy for `duration_ms` more. Skips locked rows, and lists the others. */
int db_sandbox_mark_busy(const char *const *ids, int64_t duration_ms, struct id_value_row **marked,
                         struct error *err) MUST_CHECK;
/* Makes the trigger note_durable_source run for the sandboxes that start from this snapshot. */
int db_sandbox_note_durable_source(const char *snapshot_id, struct error *err) MUST_CHECK;
/* Moves `check_at` to the next deadline, where it has passed although no deadline has. */
int db_sandbox_postpone_checks(struct error *err) MUST_CHECK;
/* Lists what passed deadlines call for, in one sandbox or, if `id` is NULL, in all. */
int db_sandbox_list_past_deadline(struct db *transaction, const char *id,
                                  struct due_operation **rows, struct error *err) MUST_CHECK;
/* Lists the rolling checkpoints that are due, of one sandbox or, if `id` is NULL, of all. */
int db_sandbox_list_due_checkpoints(struct db *transaction, const char *id, int64_t interval_ms,
                                    struct due_operation **rows, struct error *err) MUST_CHECK;
/* Removes the rows of long-deleted sandboxes, with their operations, sessions, ports and logs. */
int db_sandbox_purge_deleted(int64_t age_ms, struct error *err) MUST_CHECK;
