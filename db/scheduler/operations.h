/* The scheduler's statements on the table `operations`. */
#pragma once

#include "common/vm_end.h"
#include "db/scheduler/helpers.h"
#include "schemas/lifecycle.h"
#include "schemas/scheduling.h"

/* The ids of the children that the fork operation $1 has recorded, as a text[]. */
#define CHILDREN_OF_FORK \
    "ARRAY(SELECT jsonb_array_elements_text(result -> 'sandbox_ids') FROM operations WHERE id = " \
    "$1)"

/* An operation that Berth itself adds to a sandbox's queue. */
struct scheduled_operation {
    const char *id, *org_id, *sandbox_id;
    enum operation_kind kind;
    enum operation_cause cause;
};

/* An operation that is being sent to a node. Empty text means NULL. */
struct operation_start {
    const char *id, *progress;
    bool activates;
    enum sandbox_state prior_state;
    const char *snapshot_id;
    enum snapshot_type snapshot_type;
};

/* An operation that has ended. Empty text means NULL. */
struct operation_end {
    const char *id;
    enum operation_state state;
    const char *error_code, *error;
    /* These go into the result of one that has succeeded. */
    enum sandbox_state sandbox_state;
    const char *snapshot_id;
    int64_t guest_stopped_us;
};

/* Both columns are NULL while the operation is unfinished. */
DB_ROW(operation_error_row,
    DB_TEXT(error_code)
    DB_TEXT(error));

/* Adds an operation to the end of its sandbox's queue. */
void db_operation_schedule(struct db *transaction, const struct scheduled_operation *operation);
/* Adds an operation to the front of the queue. A recovery gives `vm_end`; others give NULL. */
void db_operation_schedule_first(struct db *transaction,
                                 const struct scheduled_operation *operation,
                                 const enum vm_end *vm_end);
/*
 * Adds a suspend that moves the sandbox off the node. Does nothing if the sandbox has left the node
 * or is being deleted, or if such a suspend is unfinished or failed in the last five seconds.
 */
void db_operation_schedule_move(struct db *transaction, const char *id, const char *sandbox_id,
                                const char *node_id);
/* Adds a row to `starts`, for db_operation_save_starts. */
void db_operation_add_start(struct db_records *starts, const struct operation_start *start);
/* Marks the operations as running, if there are any. */
void db_operation_save_starts(struct db *transaction, struct db_records *starts);
/* Adds a row to `ends`, for db_operation_save_ends. */
void db_operation_add_end(struct db_records *ends, const struct operation_end *end);
/* Marks the operations as finished, if there are any. */
void db_operation_save_ends(struct db *transaction, struct db_records *ends);
/* Returns a running operation to the queue, because its node was lost. */
void db_operation_requeue(struct db *transaction, const char *id);
void db_operation_set_progress(struct db *transaction, const char *id, const char *progress);
/* Records the children of a fork, which stays running until they have started. */
void db_operation_set_children(struct db *transaction, const char *id, const char *const *child_ids,
                               const char *snapshot_id, int64_t guest_stopped_us);
/*
 * Among the creates of a fork's children, finds the first that failed, or else one that is
 * unfinished. `*row` is NULL if all have succeeded.
 */
int db_operation_find_unstarted_child(struct db *transaction, const char *fork_id,
                                      struct operation_error_row **row, struct error *err)
    MUST_CHECK;
/* Finds out whether the parent has an unfinished fork with this child. */
int db_operation_awaits_child(const char *parent_id, const char *child_id, bool *awaits,
                              struct error *err) MUST_CHECK;
/*
 * Counts the sandbox's recoveries from this kind of end, in the last `window_ms` and since a user
 * last gave it a new VM.
 */
int db_operation_count_recoveries(struct db *transaction, const char *sandbox_id, enum vm_end end,
                                  int64_t window_ms, int *count, struct error *err) MUST_CHECK;
/*
 * Lists the ids of sandboxes with an unfinished operation that is over a second old or is waiting
 * for room. The sandbox with the oldest operation comes first.
 */
int db_operation_list_waiting_sandboxes(struct id_value_row **rows, struct error *err) MUST_CHECK;
int db_operation_purge_finished(int64_t age_ms, struct error *err) MUST_CHECK;
