/* Deletes old rows in steps, so that no statement is slow or takes many locks. */
#pragma once

#include "lib/postgres/query.h"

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
