/*
 * Handles the events of many sandboxes in one transaction, because PostgreSQL's cost is mostly per
 * statement and per commit. A batch is whatever arrived while the previous one ran, so an event
 * that comes alone is not delayed.
 *
 * One sandbox must not stall or fail the others. If its row is locked, if its work could wait for
 * a lock, or if the whole batch fails, the same code runs again in a transaction of its own. That
 * is safe because handling an event twice changes nothing.
 */
#pragma once

#include <sys/queue.h>

#include "services/scheduler/lifecycle/transaction.h"

/* Handles each change's event, without committing. It skips changes that have `retry_alone` set. */
typedef int transaction_handler(struct transaction *transaction, struct error *err);

/* The events that wait for one handler. Initialize it with BATCH_QUEUE. */
struct batch_queue {
    transaction_handler *handle;
    TAILQ_HEAD(, batch_entry) entries;
    bool is_running;
};

#define BATCH_QUEUE(name, handler) {handler, TAILQ_HEAD_INITIALIZER((name).entries)}

/* Runs `handle` in a transaction on one sandbox, and commits. `event` may be NULL. */
int batching_run_alone(transaction_handler *handle, const char *sandbox_id,
                       const struct bus_event *event, struct error *err) MUST_CHECK;
/* Has the queue's handler deal with an event about a sandbox, and waits for the commit. */
int batching_submit(struct batch_queue *queue, const char *sandbox_id,
                    const struct bus_event *event, struct error *err) MUST_CHECK;
