/*
 * The kinds of result that the modules in db/ share. Each module holds the statements of one table.
 * Its functions return zero or an error of lib/postgres/connection.h, and run outside any
 * transaction unless they take one. Results come back through parameters:
 *
 * - Rows replace an AUTO_ROWS array, which is NULL if there are none.
 * - A `view` is a record in the form that the HTTP API shows. It replaces the reference that the
 *   caller passes, and is NULL if there is no such record.
 * - An id is empty if there is no such record.
 *
 * A function that takes a transaction and returns void only queues its statement. The statement is
 * sent with the transaction's next query or its commit, which fails if the statement does.
 */
#pragma once

#include "lib/id.h"
#include "lib/postgres/query.h"

/*
 * A FROM item that lets a statement outside a transaction commit without waiting for the disk. A
 * crash of the server may then lose the change.
 */
#define ASYNC_COMMIT "set_config('synchronous_commit', 'off', true)"

/* The part of a listing to read. */
struct db_page {
    const char *after; /* the key of the last row that was read before; NULL to read the first */
    int64_t limit;
};

/* `item` is a view as JSON text, so that the caller parses only the rows that fit in its reply. */
DB_ROW(page_row,
    DB_TEXT(key)
    DB_TEXT(item));

DB_ROW(json_value_row, DB_JSON(item));
DB_ROW(integer_value_row, DB_INT(number));
DB_ROW(id_value_row, DB_TEXT(id));

/* Like db_query, for a statement whose one column is `item`. Gives that of the first row. */
#define db_query_view(view, err, ...) \
    ({ \
        AUTO_ROWS struct json_value_row *row_ = NULL; \
        int status_ = db_query(NULL, json_value_row, &row_, err, __VA_ARGS__); \
        json_decref(*(view)); \
        *(view) = row_ ? json_incref(row_->item) : NULL; \
        status_; \
    })
/* The same for the column `number`. Gives 0 if there is no row. */
#define db_query_integer(integer, err, ...) \
    ({ \
        AUTO_ROWS struct integer_value_row *row_ = NULL; \
        int status_ = db_query(NULL, integer_value_row, &row_, err, __VA_ARGS__); \
        *(integer) = row_ ? row_->number : 0; \
        status_; \
    })
/* The same for the column `id`. */
#define db_query_id(transaction, found_id, err, ...) \
    ({ \
        AUTO_ROWS struct id_value_row *row_ = NULL; \
        int status_ = db_query(transaction, id_value_row, &row_, err, __VA_ARGS__); \
        *(found_id) = id_copy(row_ ? row_->id : NULL); \
        status_; \
    })
