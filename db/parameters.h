/* Packs a list of names, or many rows, into the parameters of a single statement. */
#pragma once

#include "db/results.h"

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
