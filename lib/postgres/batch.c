#include "lib/postgres/batch.h"

#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/buffer.h"
#include "lib/list.h"
#include "lib/map.h"

#define MAX_BATCH_SIZE 64
#define MAX_BURST 8

struct caller {
    STAILQ_ENTRY(caller) link;
    struct statement statement;
    struct error *err;
    PGresult *rows;
    int result;
    bool is_finished;
    struct condition finished;
};

struct queue {
    STAILQ_HEAD(, caller) callers;
    int64_t interval_ms, next_at;
    bool is_running;
};

/* One queue for each statement, keyed by its SQL. */
static struct map queues;

static void append_element(struct buffer *array, const char *value)
{
    if (!value) {
        buffer_append(array, "NULL", strlen("NULL"));
        return;
    }
    buffer_append(array, "\"", 1);
    while (*value) {
        size_t plain = strcspn(value, "\"\\");

        buffer_append(array, value, plain);
        value += plain;
        if (*value)
            buffer_append(array, (char[]){'\\', *value++}, 2);
    }
    buffer_append(array, "\"", 1);
}

static char *parameter_array(struct caller *const *callers, size_t count, size_t parameter)
{
    struct buffer array = {0};

    for (size_t i = 0; i < count; i++) {
        buffer_append(&array, i == 0 ? "{" : ",", 1);
        append_element(&array, callers[i]->statement.parameters[parameter]);
    }
    buffer_append(&array, "}", 1);
    return buffer_take_text(&array);
}

static void copy_row(struct caller *caller, const PGresult *rows, int row)
{
    if (!caller->rows)
        caller->rows = check_allocation(PQcopyResult(rows, PG_COPYRES_ATTRS));

    int copy = PQntuples(caller->rows);
    for (int column = 0; column < PQnfields(rows); column++)
        if (!PQsetvalue(caller->rows, copy, column, PQgetvalue(rows, row, column),
                        PQgetisnull(rows, row, column) ? -1 : PQgetlength(rows, row, column)))
            check_allocation(NULL);
}

static int execute(struct caller *const *callers, size_t count, struct error *err)
{
    struct statement statement = callers[0]->statement;
    AUTO_OWNING_LIST struct list arrays = {0};
    AUTO_RESULT PGresult *rows = NULL;

    for (size_t i = 0; i < statement.count; i++)
        list_add(&arrays, parameter_array(callers, count, i));
    statement.parameters = list_array(&arrays);
    TRY(db_run(NULL, &rows, err, statement));

    int index_column = PQfnumber(rows, BATCH_INDEX_COLUMN);
    for (int row = 0; index_column >= 0 && row < PQntuples(rows); row++) {
        long index = strtol(PQgetvalue(rows, row, index_column), NULL, 10);

        copy_row(callers[index - 1], rows, row);
    }
    return 0;
}

static void run_batch(struct caller *const *callers, size_t count)
{
    struct error err;
    int result = execute(callers, count, &err);

    for (struct caller *const *caller = callers; caller < callers + count; caller++) {
        if (result < 0 && (count == 1 || result == -ENOTCONN)) {
            (*caller)->result = result;
            *(*caller)->err = err;
        } else if (result < 0 && execute(caller, 1, (*caller)->err) < 0) {
            (*caller)->result = failed((*caller)->err);
        }
        (*caller)->is_finished = true;
        condition_broadcast(&(*caller)->finished);
    }
}

static void run_queue(void *argument)
{
    struct queue *queue = argument;

    for (size_t count = 0; !STAILQ_EMPTY(&queue->callers);) {
        struct caller *callers[MAX_BATCH_SIZE];

        /* The interval exists to fill batches, so the next one runs at once after a full one. */
        if (count < MAX_BATCH_SIZE && queue->next_at > now_ms())
            fiber_sleep(queue->next_at - now_ms());
        queue->next_at =
            MAX(MIN(queue->next_at, now_ms()), now_ms() - MAX_BURST * queue->interval_ms) +
            queue->interval_ms;
        for (count = 0; count < MAX_BATCH_SIZE && !STAILQ_EMPTY(&queue->callers); count++) {
            callers[count] = STAILQ_FIRST(&queue->callers);
            STAILQ_REMOVE_HEAD(&queue->callers, link);
        }
        run_batch(callers, count);
    }
    queue->is_running = false;
}

int batch_run(PGresult **rows, struct error *err, int64_t interval_ms, struct statement statement)
{
    AUTO_SHIELD bool shield = fiber_shield();
    struct caller caller = {.statement = statement, .err = err};
    struct queue *queue = map_get(&queues, statement.sql);

    if (!queue) {
        map_put(&queues, statement.sql, queue = NEW(struct queue));
        STAILQ_INIT(&queue->callers);
        queue->interval_ms = interval_ms;
    }
    STAILQ_INSERT_TAIL(&queue->callers, &caller, link);
    if (!queue->is_running)
        fiber_spawn(run_queue, queue);
    queue->is_running = true;

    while (!caller.is_finished)
        condition_wait(&caller.finished, NO_DEADLINE);
    if (rows && caller.result >= 0) {
        PQclear(*rows);
        *rows = TAKE(caller.rows);
    }
    PQclear(caller.rows);
    return caller.result;
}
