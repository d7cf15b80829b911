/* The table `build_logs`: the numbered lines of each build's log. */
#pragma once

#include "db/results.h"

/* Rows */

struct new_log_lines {
    const char *attempt_id;
    const json_t *lines; /* an array of strings */
    bool is_output;      /* a command printed them; otherwise they are the builder's own */
    int64_t size;        /* what they add to the log's size, in bytes */
    int64_t max_size;    /* output is dropped once the log has this size */
};

DB_ROW(build_log_row,
    DB_INT(line)
    DB_TEXT(time)
    DB_TEXT(source)
    DB_TEXT(message));

/* Reads */

/* Reads the lines after number `after`, in order. */
int db_build_log_read(const char *build_id, int64_t after, int64_t limit,
                      struct build_log_row **rows, struct error *err) MUST_CHECK;

/* Writes */

/* Appends lines unless the attempt is over. `filled` tells whether they have filled the log. */
int db_build_log_append(const struct new_log_lines *lines, bool *filled, struct error *err)
    MUST_CHECK;
/* Deletes the logs of builds that ended more than `age` ago, which is an SQL interval. */
int db_build_log_purge_finished(const char *age, struct error *err) MUST_CHECK;
