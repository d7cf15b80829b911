/*
 * What the modules of several tables share.
 *
 * A function of these modules that returns void only queues its statement. The statement is sent
 * with the transaction's next query or its commit, which fails if the statement does.
 */
#pragma once

#include "db/results.h"

/* Old rows are deleted this many at a time, so that no statement is slow or takes many locks. */
#define DELETION_STEP 500
/* A WHERE condition that selects one step's worth of the rows that match `condition`. */
#define NEXT_STEP_OF(table, condition) \
    "ctid = ANY (ARRAY(SELECT ctid FROM " table " WHERE " condition " LIMIT $1))"
/* Repeats a DELETE that uses NEXT_STEP_OF until no row is left. Its own parameters start at $2. */
#define db_delete_in_steps(err, sql, ...) \
    ({ \
        int deleted_ = DELETION_STEP, status_ = 0; \
        while (status_ == 0 && deleted_ == DELETION_STEP) \
            status_ = db_count(NULL, &deleted_, err, sql, DECIMAL(DELETION_STEP), ##__VA_ARGS__); \
        status_; \
    })

/* The parameters of a statement that writes many rows at once. A zeroed one has no rows. */
struct db_records {
    json_t *array;      /* an object for each row, for jsonb_to_recordset */
    struct buffer keys; /* their keys, joined as by db_join_names */
    char *text;
};

#define AUTO_RECORDS AUTO(db_records_done)

/* Joins a NULL-terminated array of names with spaces, for string_to_array. The caller frees it. */
char *db_join_names(const char *const *names);
/* Starts a new row, whose column `id` is `key`. */
void db_records_add(struct db_records *records, const char *key);
/* These set a column of the newest row. Text that is NULL or empty becomes SQL's NULL. */
void db_records_set_text(struct db_records *records, const char *column, const char *value);
void db_records_set_integer(struct db_records *records, const char *column, int64_t value);
void db_records_set_boolean(struct db_records *records, const char *column, bool value);
/* Returns the rows as JSON text, which `records` owns. */
const char *db_records_json(struct db_records *records);
void db_records_done(struct db_records *records);
