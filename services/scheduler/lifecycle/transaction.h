/*
 * A database transaction that changes sandboxes. It locks their rows, which lets several schedulers
 * run at once, and loads each as a `struct sandbox`. Code changes those structs, and the
 * transaction saves them. Events are published only after the commit.
 *
 * A transaction has either one sandbox, in which case it may wait for any lock, or a batch of them
 * (see batching.h).
 */
#pragma once

#include "bus/bus.h"
#include "db/sandboxes.h"
#include "lib/list.h"
#include "services/scheduler/lifecycle/sandbox.h"

/* Rolls back at the end of the scope, unless the transaction has been committed. */
#define AUTO_TRANSACTION AUTO(transaction_done)

/* One sandbox within a transaction. */
struct change {
    struct transaction *transaction;
    const struct bus_event *event; /* the event that is being handled, or NULL */
    struct sandbox sandbox;
    const struct sandbox_lifecycle_row *row; /* as it was last loaded */

    bool sends_spec;   /* after the commit, send the sandbox's desired state to its node */
    bool needs_reload; /* its operation has ended, and another is queued */
    bool is_decided;   /* operations_advance has dealt with the loaded operation */
    bool retry_alone;  /* the rest of the work could wait for a lock, so the batch leaves it */
};

struct transaction {
    struct db *db;
    bool is_batch;
    struct change *changes;
    size_t count;

    struct list row_arrays; /* which the changes point into */
    struct list outbox;
    bool frees_capacity;
};

/*
 * Begins a transaction on one sandbox, waiting for its lock. `transaction` must be zeroed, and
 * `event` may be NULL. `*change` is NULL if there is no such sandbox.
 */
int transaction_begin(struct transaction *transaction, const char *sandbox_id,
                      const struct bus_event *event, struct change **change, struct error *err)
    MUST_CHECK;
/* Begins a transaction on those of the sandboxes that can be locked without waiting. */
int transaction_begin_batch(struct transaction *transaction, const char *const *sandbox_ids,
                            struct error *err) MUST_CHECK;
/* Steps `*change`, which starts as NULL, through the changes. Returns false after the last. */
bool transaction_next(struct transaction *transaction, struct change **change);
/* Queues an event about `subject_id`, to be published after the commit. */
void change_publish(struct change *change, enum event_kind kind, const char *subject_id,
                    struct message body);
/*
 * Queues the writes for all that has changed in memory, as one statement for each table. Call it
 * between two changes of a sandbox's state, because the database's triggers must see each of them.
 */
void transaction_save(struct transaction *transaction);
/* Saves the transaction, and reads the sandbox again with its oldest unfinished operation. */
int change_reload(struct change *change, struct error *err) MUST_CHECK;
/* Queues an operation on this sandbox, or on another of its organization. */
void change_request_operation(struct change *change, const char *sandbox_id,
                              enum operation_kind kind, enum operation_cause cause);
/* Saves and commits, and then publishes the queued events and the specs for nodes. */
int transaction_commit(struct transaction *transaction, struct error *err) MUST_CHECK;
void transaction_done(struct transaction *transaction);
