#include "services/scheduler/lifecycle/batching.h"

#define MAX_BATCH_SIZE 64

/* It lives on the stack of the fiber that submitted the event. */
struct batch_entry {
    TAILQ_ENTRY(batch_entry) link;
    const char *sandbox_id;
    const struct bus_event *event;
    bool batch_has_ended, is_handled;
    struct condition batch_ended;
};

struct batch {
    struct batch_entry *entries[MAX_BATCH_SIZE];
    const char *sandbox_ids[MAX_BATCH_SIZE + 1];
    size_t count;
};

static struct batch_entry *find_entry(const struct batch *batch, const char *sandbox_id)
{
    for (size_t i = 0; i < batch->count; i++)
        if (text_equal(batch->sandbox_ids[i], sandbox_id))
            return batch->entries[i];
    return NULL;
}

/* A second event for the same sandbox stays in the queue, for the next batch. */
static void take_batch(struct batch_queue *queue, struct batch *batch)
{
    struct batch_entry *entry = TAILQ_FIRST(&queue->entries), *next;

    for (; entry && batch->count < MAX_BATCH_SIZE; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (find_entry(batch, entry->sandbox_id))
            continue;
        TAILQ_REMOVE(&queue->entries, entry, link);
        batch->entries[batch->count] = entry;
        batch->sandbox_ids[batch->count++] = entry->sandbox_id;
    }
}

static int handle_batch(struct batch_queue *queue, struct batch *batch, struct error *err)
{
    AUTO_TRANSACTION struct transaction transaction = {0};

    TRY(transaction_begin_batch(&transaction, batch->sandbox_ids, err));
    for (struct change *change = NULL; transaction_next(&transaction, &change);)
        change->event = find_entry(batch, change->sandbox.id)->event;
    TRY(queue->handle(&transaction, err));
    TRY(transaction_commit(&transaction, err));
    for (struct change *change = NULL; transaction_next(&transaction, &change);)
        find_entry(batch, change->sandbox.id)->is_handled = !change->retry_alone;
    return 0;
}

static void run_queue(void *argument)
{
    struct batch_queue *queue = argument;

    while (!TAILQ_EMPTY(&queue->entries)) {
        struct batch batch = {0};
        struct error err;

        take_batch(queue, &batch);
        /* An error is not logged here. If it lasts, the retries will report it. */
        handle_batch(queue, &batch, &err);
        for (size_t i = 0; i < batch.count; i++) {
            batch.entries[i]->batch_has_ended = true;
            condition_broadcast(&batch.entries[i]->batch_ended);
        }
    }
    queue->is_running = false;
}

int batching_run_alone(transaction_handler *handle, const char *sandbox_id,
                       const struct bus_event *event, struct error *err)
{
    AUTO_TRANSACTION struct transaction transaction = {0};
    struct change *change;

    TRY(transaction_begin(&transaction, sandbox_id, event, &change, err));
    TRY(handle(&transaction, err));
    return transaction_commit(&transaction, err);
}

int batching_submit(struct batch_queue *queue, const char *sandbox_id,
                    const struct bus_event *event, struct error *err)
{
    AUTO_SHIELD bool shield = fiber_shield();
    struct batch_entry entry = {.sandbox_id = sandbox_id, .event = event};

    TAILQ_INSERT_TAIL(&queue->entries, &entry, link);
    if (!queue->is_running)
        fiber_spawn(run_queue, queue);
    queue->is_running = true;
    while (!entry.batch_has_ended)
        condition_wait(&entry.batch_ended, NO_DEADLINE);
    return entry.is_handled ? 0 : batching_run_alone(queue->handle, sandbox_id, event, err);
}
