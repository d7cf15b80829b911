#include "lib/postgres/query.h"

int db_run_counting(struct db *transaction, int *count, struct error *err,
                    struct statement statement)
{
    AUTO_RESULT PGresult *result = NULL;

    TRY(db_run(transaction, &result, err, statement));
    if (count)
        *count = (int)strtol(PQcmdTuples(result), NULL, 10);
    return 0;
}

int db_run_finding(struct db *transaction, bool *found, struct error *err,
                   struct statement statement)
{
    int count;

    TRY(db_run_counting(transaction, &count, err, statement));
    *found = count > 0;
    return 0;
}

int db_run_typed(struct db *transaction, const struct db_row_type *type, void *rows,
                 struct error *err, struct statement statement)
{
    AUTO_RESULT PGresult *result = NULL;

    TRY(db_run(transaction, &result, err, statement));
    return db_rows_decode(type, TAKE(result), rows, err);
}

int db_run_search(const struct db_row_type *type, void *rows, struct error *err,
                  struct statement statement)
{
    AUTO_ROLLBACK struct db *transaction = NULL;

    TRY(db_begin(&transaction, err));
    db_defer(transaction, "SET LOCAL plan_cache_mode = force_custom_plan");
    return db_run_and_commit(&transaction, type, rows, err, statement);
}

int db_run_and_commit(struct db **transaction, const struct db_row_type *type, void *rows,
                      struct error *err, struct statement statement)
{
    AUTO_RESULT PGresult *result = NULL;

    TRY(db_commit_after(transaction, &result, err, statement));
    return db_rows_decode(type, TAKE(result), rows, err);
}

int db_run_batched(const struct db_row_type *type, void *rows, struct error *err,
                   int64_t interval_ms, struct statement statement)
{
    AUTO_RESULT PGresult *result = NULL;

    TRY(batch_run(&result, err, interval_ms, statement));
    return type ? db_rows_decode(type, TAKE(result), rows, err) : 0;
}
