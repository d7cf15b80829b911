#include "lib/postgres/connection.h"

#include <assert.h>
#include <string.h>
#include <sys/queue.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/list.h"
#include "lib/map.h"
#include "lib/net/socket.h"

#define POOL_SIZE 8
#define QUERY_TIMEOUT SECONDS(30)

/* Plans are cached while tables grow, so they must not assume that a table is small. */
#define SESSION_OPTIONS \
    "-c timezone=UTC -c jit=off -c idle_in_transaction_session_timeout=30s" \
    " -c plan_cache_mode=force_generic_plan -c enable_seqscan=off -c random_page_cost=1.1"

/* A connection. It is in libpq's pipeline mode, so nothing is sent until a result is needed. */
struct db {
    PGconn *connection;
    struct map prepared; /* SQL to the name of its statement */
    size_t statement_count;
    /* One entry per pending result: the SQL if the command prepares a statement, or else NULL. */
    struct list pending;
    bool busy, send_failed;
    unsigned epoch; /* the epoch in which it was opened */
};

struct waiter {
    TAILQ_ENTRY(waiter) link;
    struct condition served;
    struct db *db;
};

static const char *server_url, *server_ca_file;
static struct db pool[POOL_SIZE];
/*
 * Incremented when the server turns out to be read-only, as after a failover. Connections from an
 * earlier epoch are then reopened.
 */
static unsigned epoch;
static TAILQ_HEAD(, waiter) waiters = TAILQ_HEAD_INITIALIZER(waiters);

void db_configure(const char *url, const char *ca_file)
{
    server_url = url;
    server_ca_file = ca_file;
}

static int drop_connection(struct db *db, const char *cause, struct error *err)
{
    int result =
        fail(err, ENOTCONN, "the database is unreachable: %.*s", (int)strcspn(cause, "\n"), cause);
    char *name;

    PQfinish(TAKE(db->connection));
    MAP_EACH (&db->prepared, name)
        free(name);
    map_done(&db->prepared);
    list_done(&db->pending);
    *db = (struct db){.busy = true};
    return result;
}

static void ignore_notice(void *context UNUSED, const char *message UNUSED)
{
}

/* Uses the parameters that the server reports with each response, so it needs no round trip. */
static bool is_read_only(const struct db *db)
{
    return text_equal(PQparameterStatus(db->connection, "default_transaction_read_only"), "on") ||
           text_equal(PQparameterStatus(db->connection, "in_hot_standby"), "on");
}

/* Runs on a worker thread, because libpq resolves host names synchronously. */
static int open_connection(void *argument, struct error *err)
{
    struct db *db = argument;

    /* The URL comes last, so that it may override the others. */
    db->connection = PQconnectdbParams(
        TEXTS("connect_timeout", "target_session_attrs", "fallback_application_name",
              "client_encoding", "options", "sslrootcert", "dbname"),
        TEXTS("5", "read-write", program_invocation_short_name, "UTF8", (SESSION_OPTIONS),
              server_ca_file ?: "", server_url),
        true);
    if (PQstatus(db->connection) != CONNECTION_OK || PQsetnonblocking(db->connection, true) < 0 ||
        !PQenterPipelineMode(db->connection))
        return drop_connection(db, PQerrorMessage(db->connection), err);
    PQsetNoticeProcessor(db->connection, ignore_notice, NULL);
    return 0;
}

/* Returns the connection to the pool, or passes it to the fiber that has waited longest. */
static void release(struct db *db)
{
    struct waiter *next = TAILQ_FIRST(&waiters);

    db->busy = next != NULL;
    if (!next)
        return;
    TAILQ_REMOVE(&waiters, next, link);
    next->db = db;
    condition_broadcast(&next->served);
}

static struct db *wait_for_idle_connection(void)
{
    struct waiter waiter = {0};

    for (struct db *db = pool; db < pool + POOL_SIZE; db++)
        if (!db->busy)
            return db;
    TAILQ_INSERT_TAIL(&waiters, &waiter, link);
    condition_wait(&waiter.served, deadline_in(QUERY_TIMEOUT));
    if (!waiter.db)
        TAILQ_REMOVE(&waiters, &waiter, link);
    return waiter.db;
}

static int acquire(struct db **acquired, struct error *err)
{
    struct db *db = wait_for_idle_connection();

    if (!db)
        return fail(err, ENOTCONN, "the database is overloaded");
    db->busy = true;

    if (db->connection && (db->epoch != epoch || !socket_is_idle(PQsocket(db->connection))))
        drop_connection(db, "it closed the connection", err);
    db->epoch = epoch;
    if (!db->connection && worker_run(open_connection, db, err) < 0) {
        release(db);
        return failed(err);
    }
    *acquired = db;
    return 0;
}

static int check_result(const PGresult *result, struct error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: "no answer";

    if (PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK)
        return 0;
    /* The server's message would quote the value, which may be a secret. */
    if (text_after(state, "22"))
        return fail(err, EINVAL, "the database refused a value (SQLSTATE %s)", state);
    if (!state || text_after(state, "57") || text_after(state, "08"))
        return fail(err, ENOTCONN, "the database is unreachable: %s", message);
    if (text_equal(state, "25006")) {
        epoch++;
        return fail(err, ENOTCONN, "the database is read-only");
    }
    if (text_equal(state, "53400"))
        return fail(err, EDQUOT, "%s", message);
    return fail(err, text_equal(state, "23505") ? EEXIST : EIO, "database: %s", message);
}

static int wait_for_input(struct db *db, int64_t deadline, struct error *err)
{
    AUTO_SHIELD bool shield = fiber_shield();
    int unsent;

    while ((unsent = PQflush(db->connection)) != 0 || PQisBusy(db->connection)) {
        if (unsent >= 0 && fiber_wait_fd(PQsocket(db->connection),
                                         unsent ? POLLIN | POLLOUT : POLLIN, deadline) < 0)
            return drop_connection(db, "it did not answer in time", err);
        if (unsent < 0 || !PQconsumeInput(db->connection))
            return drop_connection(db, PQerrorMessage(db->connection), err);
    }
    return 0;
}

/* Reads the results of the next command, and keeps the last one. */
static int read_result(struct db *db, PGresult **last, struct error *err)
{
    int64_t deadline = deadline_in(QUERY_TIMEOUT);
    PGresult *result;

    PQclear(TAKE(*last));
    do {
        TRY(wait_for_input(db, deadline, err));
        if (!(result = PQgetResult(db->connection)))
            break;
        PQclear(*last);
        *last = result;
    } while (PQresultStatus(result) != PGRES_PIPELINE_SYNC);
    return 0;
}

void db_enqueue(struct db *db, struct statement statement)
{
    const char *name = map_get(&db->prepared, statement.sql);

    if (!name) {
        char *new_name = xasprintf("s%zu", db->statement_count++);

        map_put(&db->prepared, statement.sql, new_name);
        db->send_failed |= !PQsendPrepare(db->connection, name = new_name, statement.sql, 0, NULL);
        list_add(&db->pending, statement.sql);
    }
    db->send_failed |= !PQsendQueryPrepared(db->connection, name, (int)statement.count,
                                            statement.parameters, NULL, NULL, 0);
    list_add(&db->pending, NULL);
}

/*
 * Runs all queued commands, and keeps the result of the one at index `wanted`, if there is one. The
 * server skips the commands after a failure.
 */
static int run_pipeline(struct db *db, size_t wanted, PGresult **rows, struct error *err)
{
    AUTO_LIST struct list pending = db->pending;
    AUTO_RESULT PGresult *result = NULL;
    AUTO_RESULT PGresult *kept = NULL;
    int outcome = 0;

    db->pending = (struct list){0};
    if (db->send_failed || !PQpipelineSync(db->connection))
        return drop_connection(db, PQerrorMessage(db->connection), err);
    for (size_t i = 0; i < pending.count; i++) {
        TRY(read_result(db, &result, err));
        if (outcome == 0)
            outcome = check_result(result, err);
        if (outcome < 0 && pending.items[i])
            free(map_remove(&db->prepared, pending.items[i]));
        if (i == wanted)
            kept = TAKE(result);
    }
    /* A statement outside a transaction commits here, which can also fail. */
    TRY(read_result(db, &result, err));
    if (PQresultStatus(result) != PGRES_PIPELINE_SYNC)
        return drop_connection(db, PQerrorMessage(db->connection), err);
    if (is_read_only(db))
        epoch++;
    TRY(outcome);
    if (rows) {
        PQclear(*rows);
        *rows = TAKE(kept);
    }
    return 0;
}

int db_run(struct db *transaction, PGresult **rows, struct error *err, struct statement statement)
{
    struct db *db = transaction;

    if (!transaction)
        TRY(acquire(&db, err));

    db_enqueue(db, statement);

    int result = run_pipeline(db, db->pending.count - 1, rows, err);
    if (!transaction)
        release(db);
    return result;
}

int db_check(struct error *err)
{
    AUTO_RESULT PGresult *writable = NULL;

    TRY(db_run(
        NULL, &writable, err,
        (struct statement){"SELECT WHERE NOT current_setting('transaction_read_only')::bool"}));
    return PQntuples(writable) > 0 ? 0 : fail(err, ENOTCONN, "the database is read-only");
}

int db_script(struct db *db, const char *sql, struct error *err)
{
    AUTO_RESULT PGresult *result = NULL;

    TRY(run_pipeline(db, SIZE_MAX, NULL, err));
    if (!PQexitPipelineMode(db->connection) || !PQsendQuery(db->connection, sql))
        return drop_connection(db, PQerrorMessage(db->connection), err);
    TRY(read_result(db, &result, err));
    if (!PQenterPipelineMode(db->connection))
        return drop_connection(db, PQerrorMessage(db->connection), err);
    return check_result(result, err);
}

int db_begin(struct db **transaction, struct error *err)
{
    TRY(acquire(transaction, err));
    db_enqueue(*transaction, (struct statement){"BEGIN"});
    return 0;
}

static int commit(struct db **transaction, PGresult **rows, struct error *err)
{
    AUTO_ROLLBACK struct db *db = TAKE(*transaction);
    size_t last = db->pending.count - 1;

    db_enqueue(db, (struct statement){"COMMIT"});
    TRY(run_pipeline(db, last, rows, err));
    release(TAKE(db));
    return 0;
}

int db_commit(struct db **transaction, struct error *err)
{
    return commit(transaction, NULL, err);
}

int db_commit_after(struct db **transaction, PGresult **rows, struct error *err,
                    struct statement last)
{
    db_enqueue(*transaction, last);
    return commit(transaction, rows, err);
}

void db_rollback(struct db **transaction)
{
    struct db *db = TAKE(*transaction);
    struct error err;

    if (!db)
        return;
    if (db_run(db, NULL, &err, (struct statement){"ROLLBACK"}) < 0)
        drop_connection(db, "a rollback failed", &err);
    release(db);
}

void release_result(PGresult **rows)
{
    PQclear(*rows);
}
