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
#include "lib/text.h"

#define AUTO_RESULT AUTO(release_result)
/* Rolls a transaction back at the end of the scope, unless it has been committed. */
#define AUTO_ROLLBACK AUTO(db_rollback)

/* `sql` is constant text, and each parameter a string or NULL. query.h has macros that make one. */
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

/*
 * Runs one statement, in `transaction` or alone if that is NULL. Replaces `*rows`, unless `rows` is
 * NULL.
 */
int db_run(struct db *transaction, PGresult **rows, struct error *err, struct statement statement)
    MUST_CHECK;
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
/* Runs a last statement and commits, in one round trip. `rows` is as for db_run. */
int db_commit_after(struct db **transaction, PGresult **rows, struct error *err,
                    struct statement last) MUST_CHECK;
void db_rollback(struct db **transaction);

void release_result(PGresult **rows);
