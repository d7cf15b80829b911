/*
 * Running SQL. Each macro takes constant SQL and then its parameters, which are strings or NULL,
 * and returns zero or one of the errors in connection.h. `transaction` is NULL for a statement that
 * commits by itself. `type` names a DB_ROW, and `rows` is the address of an AUTO_ROWS pointer to
 * it.
 *
 * Every statement is also listed in a linker section. scripts/lint has PostgreSQL prepare each one,
 * and compares its parameters and columns with the C code, so a wrong name is found without
 * running the code that uses it.
 */
#pragma once

#include "lib/postgres/batch.h"
#include "lib/postgres/connection.h"
#include "lib/postgres/row.h"

/* As the `interval_ms` of a batched statement: run each batch as soon as the last has ended. */
#define DB_BATCH_NO_INTERVAL 0

/* A statement as it is written in the source. */
struct db_declaration {
    const char *sql;
    size_t parameter_count;
    const struct db_row_type *(*row_type)(void); /* NULL if its columns are not read */
    bool is_batched;
    const char *file;
    int line;
};

/* clang-format off */
#define DB_PARAMETER_COUNT_(...) (sizeof((const char *[]){NULL, __VA_ARGS__}) / sizeof(char *) - 1)
#define DB_DECLARE_(text, count, row_type, is_batched) \
    ({ \
        static const struct db_declaration declaration_ = \
            {text, count, row_type, is_batched, __FILE__, __LINE__}; \
        static const struct db_declaration *const entry_ \
            __attribute__((used, section("db_declarations"))) = &declaration_; \
        declaration_.sql; \
    })
#define DB_STATEMENT_(row_type, is_batched, text, ...) \
    ((struct statement){DB_DECLARE_(text, DB_PARAMETER_COUNT_(__VA_ARGS__), row_type, is_batched), \
                        (const char *const[]){NULL, __VA_ARGS__} + 1, \
                        DB_PARAMETER_COUNT_(__VA_ARGS__)})
/* clang-format on */
/* Compiles only if `rows` points to a pointer to that type. */
#define DB_ROWS_(type, rows) \
    type##_row_type(), (struct type **) \
    { \
        rows \
    }

/* Runs a statement whose result does not matter. */
#define db_execute(transaction, err, ...) \
    db_run_counting(transaction, NULL, err, DB_STATEMENT_(NULL, false, __VA_ARGS__))
/* Sets the int at `count` to how many rows were returned or changed. */
#define db_count(transaction, count, err, ...) \
    db_run_counting(transaction, count, err, DB_STATEMENT_(NULL, false, __VA_ARGS__))
/* Sets the bool at `found` to whether any were. */
#define db_exists(transaction, found, err, ...) \
    db_run_finding(transaction, found, err, DB_STATEMENT_(NULL, false, __VA_ARGS__))
/*
 * Returns rows, or NULL for none. The statement is planned once for each connection, whatever its
 * parameters, and uses an index if there is one.
 */
#define db_query(transaction, type, rows, err, ...) \
    db_run_typed(transaction, DB_ROWS_(type, rows), err, \
                 DB_STATEMENT_(type##_row_type, false, __VA_ARGS__))
/* Like db_query, but planned each time. For a listing whose filters decide which index is best. */
#define db_search(type, rows, err, ...) \
    db_run_search(DB_ROWS_(type, rows), err, DB_STATEMENT_(type##_row_type, false, __VA_ARGS__))

/*
 * Saves a round trip: the statement is sent with the transaction's next query or its commit, which
 * fails if this does.
 */
#define db_defer(transaction, ...) db_enqueue(transaction, DB_STATEMENT_(NULL, false, __VA_ARGS__))
/* Runs a last query and commits, in one round trip. `transaction` is as for db_commit. */
#define db_query_and_commit(transaction, type, rows, err, ...) \
    db_run_and_commit(transaction, DB_ROWS_(type, rows), err, \
                      DB_STATEMENT_(type##_row_type, false, __VA_ARGS__))

/* Runs a statement for many callers at once, and returns this caller's rows. See batch.h. */
#define db_batch_query(type, rows, err, interval_ms, ...) \
    db_run_batched(DB_ROWS_(type, rows), err, interval_ms, \
                   DB_STATEMENT_(type##_row_type, true, __VA_ARGS__))
/* The same for a statement whose result does not matter. */
#define db_batch_execute(err, interval_ms, ...) \
    db_run_batched(NULL, NULL, err, interval_ms, DB_STATEMENT_(NULL, true, __VA_ARGS__))

/* What the macros call. */
int db_run_counting(struct db *transaction, int *count, struct error *err,
                    struct statement statement) MUST_CHECK;
int db_run_finding(struct db *transaction, bool *found, struct error *err,
                   struct statement statement) MUST_CHECK;
int db_run_typed(struct db *transaction, const struct db_row_type *type, void *rows,
                 struct error *err, struct statement statement) MUST_CHECK;
int db_run_search(const struct db_row_type *type, void *rows, struct error *err,
                  struct statement statement) MUST_CHECK;
int db_run_and_commit(struct db **transaction, const struct db_row_type *type, void *rows,
                      struct error *err, struct statement statement) MUST_CHECK;
int db_run_batched(const struct db_row_type *type, void *rows, struct error *err,
                   int64_t interval_ms, struct statement statement) MUST_CHECK;
