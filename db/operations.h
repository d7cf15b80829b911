/* The table `operations`: each sandbox's queue of requested changes, and their outcomes. */
#pragma once

#include "common/vm_end.h"
#include "db/parameters.h"
#include "db/results.h"
#include "schemas/lifecycle.h"

/*
 * For the statement that inserts sandboxes. A FROM clause follows, which gives `operation_id` and
 * each sandbox's `id` and `org_id`.
 */
#define INSERT_CREATE_OPERATIONS \
    "INSERT INTO operations (id, sandbox_id, org_id, kind)" \
    " SELECT operation_id, id, org_id, 'create_sandbox'"

/* Whether the row `s` of `sandboxes` has ever had a delete operation. */
#define HAS_DELETE_OPERATION \
    "EXISTS (SELECT FROM operations WHERE sandbox_id = s.id AND kind = 'delete_sandbox')"

/* The ids of the children that the fork operation $1 has recorded, as a text[]. */
#define CHILDREN_OF_FORK \
    "ARRAY(SELECT jsonb_array_elements_text(result -> 'sandbox_ids') FROM operations WHERE id = " \
    "$1)"

/* Rows */

struct new_operation {
    const char *id, *org_id, *sandbox_id;
    enum operation_kind kind;
    const json_t *arguments;    /* may be NULL */
    enum operation_cause cause; /* CAUSE_NONE unless Berth itself starts the operation */
    int64_t max_unfinished; /* the length at which the sandbox's queue is full; 0 for no limit */
};

enum enqueue_outcome {
    ENQUEUE_DONE, /* by this call, or by an earlier one with the same id */
    ENQUEUE_QUEUE_FULL,
    ENQUEUE_NO_SANDBOX,
};

DB_ROW(operation_view_row,
    DB_ENUM(state, operation_state)
    DB_BOOL(has_ended)
    DB_TEXT(error_code)
    DB_TEXT(error)
    DB_JSON(item));

/* An operation has up to three events: it is created (1), is claimed (2), and ends (3). */
DB_ROW(operation_event_row,
    DB_TEXT(operation_id)
    DB_INT(position)   /* of the operation in its sandbox's queue */
    DB_BOOL(has_ended) /* whether the operation has ended */
    DB_INT(sequence)
    DB_TEXT(type)
    DB_JSON(item));

DB_ROW(time_span_row,
    DB_INT(start_us)
    DB_INT(end_us)); /* 0 if it has not ended */

/* An operation that Berth itself adds to a sandbox's queue. */
struct scheduled_operation {
    const char *id, *org_id, *sandbox_id;
    enum operation_kind kind;
    enum operation_cause cause;
    bool goes_first;           /* it goes to the front of the queue instead of the end */
    const enum vm_end *vm_end; /* only for a recovery, which goes first: how the VM ended */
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

/* Reads */

int db_operation_exists(const char *id, bool *exists, struct error *err) MUST_CHECK;
/* Concurrent calls are batched. */
int db_operation_view(const char *org_id, const char *id, struct operation_view_row **row,
                      struct error *err) MUST_CHECK;
/* Tells whether an unfinished operation is taking or restoring the snapshot. */
int db_operation_uses_snapshot(struct db *transaction, const char *snapshot_id, bool *in_use,
                               struct error *err) MUST_CHECK;
/*
 * Finds when an operation ran or when a sandbox was created, whichever began later. Either id may
 * be NULL.
 */
int db_operation_find_time_span(const char *org_id, const char *id, const char *sandbox_id,
                                struct time_span_row **row, struct error *err) MUST_CHECK;
/* Gives the position of the sandbox's first unfinished operation, or one past its last. */
int db_operation_find_open_position(const char *sandbox_id, int64_t *position, struct error *err)
    MUST_CHECK;
/* These two give events in the order in which they happened. */
int db_operation_list_events(const char *org_id, const char *id, struct operation_event_row **rows,
                             struct error *err) MUST_CHECK;
int db_operation_list_sandbox_events(const char *org_id, const char *sandbox_id,
                                     int64_t first_position, struct operation_event_row **rows,
                                     struct error *err) MUST_CHECK;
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

/* Writes */

/* Adds an operation to the queue of one of the organization's sandboxes. */
int db_operation_enqueue(const struct new_operation *operation, enum enqueue_outcome *outcome,
                         struct error *err) MUST_CHECK;
/* Adds an operation to its sandbox's queue, however long that is. */
void db_operation_schedule(struct db *transaction, const struct scheduled_operation *operation);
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
int db_operation_purge_finished(int64_t age_ms, struct error *err) MUST_CHECK;
