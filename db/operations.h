/* The table `operations`: each sandbox's queue of requested changes, and their outcomes. */
#pragma once

#include "db/results.h"
#include "schemas/lifecycle.h"

/*
 * For the statement that inserts sandboxes. A FROM clause follows, which gives `operation_id` and
 * each sandbox's `id` and `org_id`.
 */
#define INSERT_CREATE_OPERATIONS \
    "INSERT INTO operations (id, sandbox_id, org_id, kind)" \
    " SELECT operation_id, id, org_id, 'create_sandbox'"

struct new_operation {
    const char *id, *org_id, *sandbox_id;
    enum operation_kind kind;
    const json_t *arguments; /* may be NULL */
    const char *cause;       /* NULL unless Berth itself starts the operation */
    int64_t max_unfinished;  /* the length at which the sandbox's queue is full; 0 for no limit */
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

/* Adds an operation to the queue of one of the organization's sandboxes. */
int db_operation_enqueue(const struct new_operation *operation, enum enqueue_outcome *outcome,
                         struct error *err) MUST_CHECK;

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
