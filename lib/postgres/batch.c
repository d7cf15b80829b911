#include "lib/postgres/batch.h"

#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/list.h"
#include "lib/map.h"

#define MAX_CALLERS 64
#define UNPACED_BURST 8

struct caller {
    STAILQ_ENTRY(caller) link;
    struct statement statement;
    struct error *err;
    PGresult *rows;
    int result;
    bool is_served;
    struct condition served;
};

struct queue {
    STAILQ_HEAD(, caller) callers;
    int64_t pace_ms, next_at;
    bool is_worked;
};

/* By their SQL. */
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

static char *array_of(struct caller *const *callers, size_t count, size_t parameter)
{
    struct buffer array = {0};

    for (size_t i = 0; i < count; i++) {
        buffer_append(&array, i == 0 ? "{" : ",", 1);
        append_element(&array, callers[i]->statement.parameters[parameter]);
    }
    buffer_append(&array, "}", 1);
    return buffer_take_text(&array);
}

static void hand_over(struct caller *caller, const PGresult *rows, int row)
{
    if (!caller->rows)
        caller->rows = check_allocation(PQcopyResult(rows, PG_COPYRES_ATTRS));
    for (int column = 0; column < PQnfields(rows); column++)
        if (!PQsetvalue(caller->rows, caller->result, column, PQgetvalue(rows, row, column),
                        PQgetisnull(rows, row, column) ? -1 : PQgetlength(rows, row, column)))
            check_allocation(NULL);
    caller->result++;
}

static int execute(struct caller *const *callers, size_t count, struct error *err)
{
    struct statement statement = callers[0]->statement;
    AUTO_OWNING_LIST struct list arrays = {0};
    AUTO_RESULT PGresult *rows = NULL;

    for (size_t i = 0; i < statement.count; i++)
        list_add(&arrays, array_of(callers, count, i));
    statement.parameters = list_array(&arrays);
    TRY(db_run(NULL, &rows, err, statement));
    for (int row = 0; row < PQntuples(rows); row++)
        hand_over(
            callers[untyped_integer(rows, row,
                                    PQfnumber(rows, "place") < 0 ? BATCH_INDEX_COLUMN : "place") -
                    1],
            rows, row);
    return 0;
}

static void serve(struct caller *const *callers, size_t count)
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
        (*caller)->is_served = true;
        condition_broadcast(&(*caller)->served);
    }
}

static void work_off(void *argument)
{
    struct queue *queue = argument;

    for (size_t count = 0; !STAILQ_EMPTY(&queue->callers);) {
        struct caller *callers[MAX_CALLERS];

        /* The pace is there to fill executions, so a full one is followed at once. */
        if (count < MAX_CALLERS && queue->next_at > now_ms())
            fiber_sleep(queue->next_at - now_ms());
        queue->next_at =
            MAX(MIN(queue->next_at, now_ms()), now_ms() - UNPACED_BURST * queue->pace_ms) +
            queue->pace_ms;
        for (count = 0; count < MAX_CALLERS && !STAILQ_EMPTY(&queue->callers); count++) {
            callers[count] = STAILQ_FIRST(&queue->callers);
            STAILQ_REMOVE_HEAD(&queue->callers, link);
        }
        serve(callers, count);
    }
    queue->is_worked = false;
}

int batch_run(PGresult **rows, struct error *err, int64_t pace_ms, struct statement statement)
{
    AUTO_SHIELD bool shield = fiber_shield();
    struct caller caller = {.statement = statement, .err = err};
    struct queue *queue = map_get(&queues, statement.sql);

    if (!queue) {
        map_put(&queues, statement.sql, queue = NEW(struct queue));
        STAILQ_INIT(&queue->callers);
        queue->pace_ms = pace_ms;
    }
    STAILQ_INSERT_TAIL(&queue->callers, &caller, link);
    if (!queue->is_worked)
        fiber_spawn(work_off, queue);
    queue->is_worked = true;

    while (!caller.is_served)
        condition_wait(&caller.served, NO_DEADLINE);
    if (rows && caller.result >= 0) {
        PQclear(*rows);
        *rows = TAKE(caller.rows);
    }
    PQclear(caller.rows);
    return caller.result;
}
