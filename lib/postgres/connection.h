/*
 * A small pool of non-blocking PostgreSQL connections. A fiber waits for its result, even if it is
 * canceled after sending the statement.
 *
 * The errors are -ENOTCONN if the database is unreachable or read-only, -EEXIST for a duplicate
 * unique key, -EINVAL for a parameter that is not valid for its type, -EDQUOT for an exceeded
 * quota, and -EIO for anything else.
 */
#pragma once

#include <libpq-fe.h>
#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/text.h"

#define AUTO_RESULT AUTO(release_result)
/* Rolls a transaction back at the end of the scope, unless it has been committed. */
#define AUTO_ROLLBACK AUTO(db_rollback)

/* `sql` is constant text, and each parameter a string or NULL. */
#define STATEMENT(sql, ...) \
    ((struct statement){sql, (const char *const[]){NULL, __VA_ARGS__} + 1, \
                        COUNT(((const char *const[]){NULL, __VA_ARGS__})) - 1})
/*
 * Runs one statement, in `transaction` or alone if that is NULL. It is planned once for each
 * connection, whatever its parameters, and through an index if one will do. `rows` may be NULL.
 * Returns how many rows came back or were changed.
 */
#define untyped_query(transaction, rows, err, ...) \
    db_run(transaction, rows, err, STATEMENT(__VA_ARGS__))
/* Like untyped_query, but planned each time. For a listing whose filters decide the best index. */
#define untyped_search(rows, err, ...) db_run_planned(rows, err, STATEMENT(__VA_ARGS__))

struct statement {
    const char *sql;
    const char *const *parameters;
    size_t count;
};

struct db;

/*
 * Sets the server's URL. If it names several servers, the first writable one is used. Connections
 * are opened on demand. `ca_file` may be NULL.
 */
void db_configure(const char *url, const char *ca_file);
/* Succeeds if the database is reachable and writable. */
int db_check(struct error *err) MUST_CHECK;

int db_run(struct db *transaction, PGresult **rows, struct error *err, struct statement statement)
    MUST_CHECK;
int db_run_planned(PGresult **rows, struct error *err, struct statement statement) MUST_CHECK;
/* Queues a statement, which is sent with the transaction's next query or its commit. */
void db_enqueue(struct db *db, struct statement statement);
/* Runs any number of statements that have no parameters, in a transaction. */
int db_script(struct db *db, const char *sql, struct error *err) MUST_CHECK;

/*
 * Starts a transaction. Pass it to every query until it ends, because waiting for a second
 * connection can deadlock.
 */
int db_begin(struct db **transaction, struct error *err) MUST_CHECK;
/* Commits and sets `*transaction` to NULL, even on failure. */
int db_commit(struct db **transaction, struct error *err) MUST_CHECK;
/* Runs a last statement and commits, in one round trip. Returns as untyped_query does. */
int untyped_commit_after(struct db **transaction, PGresult **rows, struct error *err,
                         struct statement last) MUST_CHECK;
void db_rollback(struct db **transaction);

/* Columns by name. SQL's NULL reads as NULL, 0 or false. */
const char *untyped_text(const PGresult *rows, int row, const char *column);
int64_t untyped_integer(const PGresult *rows, int row, const char *column);
bool untyped_boolean(const PGresult *rows, int row, const char *column);
/* A new reference. */
json_t *untyped_json(const PGresult *rows, int row, const char *column);

void release_result(PGresult **rows);
