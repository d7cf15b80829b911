#include "lib/db.h"

#include <assert.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/fiber.h"
#include "lib/list.h"
#include "lib/map.h"
#include "lib/socket.h"
#include "lib/worker.h"

#define POOL_SIZE 8
#define PATIENCE SECONDS(30)

struct db {
    PGconn *connection;
    struct map prepared; /* SQL to the name of its statement */
    bool busy;
};

static const char *server_url, *server_roots;
static struct db pool[POOL_SIZE];
static struct condition one_released;

void db_configure(const char *url, const char *roots_file)
{
    server_url = url;
    server_roots = roots_file;
}

static int lose_connection(struct db *db, const char *cause, struct error *err)
{
    int result =
        fail(err, ENOTCONN, "the database is unreachable: %.*s", (int)strcspn(cause, "\n"), cause);
    char *name;

    PQfinish(TAKE(db->connection));
    MAP_EACH (&db->prepared, name)
        free(name);
    map_done(&db->prepared);
    return result;
}

static void ignore_notice(void *context UNUSED, const char *message UNUSED)
{
}

/* On a worker, since libpq looks names up synchronously. */
static int open_connection(void *argument, struct error *err)
{
    struct db *db = argument;

    db->connection = PQconnectdbParams(
        TEXTS("connect_timeout", "fallback_application_name", "client_encoding", "options",
              "sslrootcert", "dbname"),
        TEXTS("5", program_invocation_short_name, "UTF8",
              "-c timezone=UTC -c jit=off -c idle_in_transaction_session_timeout=30s",
              server_roots ?: "", server_url),
        true);
    if (PQstatus(db->connection) != CONNECTION_OK || PQsetnonblocking(db->connection, true) < 0)
        return lose_connection(db, PQerrorMessage(db->connection), err);
    PQsetNoticeProcessor(db->connection, ignore_notice, NULL);
    return 0;
}

static void release(struct db *db)
{
    db->busy = false;
    condition_broadcast(&one_released);
}

static struct db *first_idle(void)
{
    for (struct db *db = pool; db < pool + POOL_SIZE; db++)
        if (!db->busy)
            return db;
    return NULL;
}

static int acquire(struct db **acquired, struct error *err)
{
    int64_t deadline = deadline_in(PATIENCE);
    struct db *db;

    while (!(db = first_idle()))
        if (condition_wait(&one_released, deadline) < 0)
            return fail(err, ENOTCONN, "the database is overloaded");
    db->busy = true;

    if (db->connection && !socket_is_quiet(PQsocket(db->connection)))
        lose_connection(db, "it hung up", err);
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
    /* The server's words for a bad value quote it, and it may be a secret. */
    if (text_after(state, "22"))
        return fail(err, EINVAL, "the database refused a value (SQLSTATE %s)", state);
    if (!state || text_after(state, "57") || text_after(state, "08"))
        return fail(err, ENOTCONN, "the database is unreachable: %s", message);
    if (text_equal(state, "53400"))
        return fail(err, EDQUOT, "%s", message);
    return fail(err, text_equal(state, "23505") ? EEXIST : EIO, "database: %s", message);
}

/* Sees what was just sent through, and keeps its last result. */
static int finish(struct db *db, bool sent, PGresult **last, struct error *err)
{
    AUTO_SHIELD bool shield = fiber_shield();
    int64_t deadline = deadline_in(PATIENCE);

    for (;;) {
        int unsent = sent ? PQflush(db->connection) : -1;

        if (unsent == 0 && !PQisBusy(db->connection)) {
            PGresult *result = PQgetResult(db->connection);

            if (!result)
                return check_result(*last, err);
            PQclear(*last);
            *last = result;
            continue;
        }
        if (unsent >= 0 && fiber_wait_fd(PQsocket(db->connection),
                                         unsent ? POLLIN | POLLOUT : POLLIN, deadline) < 0)
            return lose_connection(db, "it did not answer in time", err);
        if (unsent < 0 || !PQconsumeInput(db->connection))
            return lose_connection(db, PQerrorMessage(db->connection), err);
    }
}

static int execute(struct db *db, PGresult **rows, struct error *err, const char *sql,
                   const char *const *parameters, size_t count)
{
    AUTO_ROWS PGresult *result = NULL;
    const char *name = map_get(&db->prepared, sql);

    if (!name) {
        AUTO_FREE char *fresh = xasprintf("s%zu", db->prepared.count);

        TRY(finish(db, PQsendPrepare(db->connection, fresh, sql, 0, NULL), &result, err));
        name = fresh;
        map_put(&db->prepared, sql, TAKE(fresh));
    }
    TRY(finish(db, PQsendQueryPrepared(db->connection, name, (int)count, parameters, NULL, NULL, 0),
               &result, err));

    int affected = (int)strtol(PQcmdTuples(result), NULL, 10);
    if (rows) {
        PQclear(*rows);
        *rows = TAKE(result);
    }
    return affected;
}

int db_execute(struct db *transaction, PGresult **rows, struct error *err, const char *sql,
               const char *const *parameters, size_t count)
{
    struct db *db = transaction;

    if (!transaction)
        TRY(acquire(&db, err));

    int result = execute(db, rows, err, sql, parameters, count);
    if (!transaction)
        release(db);
    return result;
}

int db_script(struct db *transaction, const char *sql, struct error *err)
{
    AUTO_ROWS PGresult *result = NULL;

    return finish(transaction, PQsendQuery(transaction->connection, sql), &result, err);
}

int db_begin(struct db **transaction, struct error *err)
{
    TRY(acquire(transaction, err));
    return db_script(*transaction, "BEGIN", err);
}

int db_commit(struct db **transaction, struct error *err)
{
    int result = db_script(*transaction, "COMMIT", err);

    release(TAKE(*transaction));
    return result;
}

void db_rollback(struct db **transaction)
{
    struct db *db = TAKE(*transaction);
    struct error err;

    if (!db)
        return;
    if (db->connection && db_script(db, "ROLLBACK", &err) < 0)
        lose_connection(db, "a rollback failed", &err);
    release(db);
}

const char *db_text(const PGresult *rows, int row, const char *column)
{
    int index = PQfnumber(rows, column);

    assert(index >= 0 && row < PQntuples(rows));
    return PQgetisnull(rows, row, index) ? NULL : PQgetvalue(rows, row, index);
}

int64_t db_integer(const PGresult *rows, int row, const char *column)
{
    return strtoll(db_text(rows, row, column) ?: "0", NULL, 10);
}

bool db_boolean(const PGresult *rows, int row, const char *column)
{
    return text_equal(db_text(rows, row, column), "t");
}

json_t *db_json(const PGresult *rows, int row, const char *column)
{
    return json_parse(db_text(rows, row, column));
}

void release_rows(PGresult **rows)
{
    PQclear(*rows);
}
