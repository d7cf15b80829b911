/*
 * Typed rows. DB_ROW declares a struct, and describes its members to the code that fills them from
 * the columns of the same names:
 *
 *     DB_ROW(sandbox_location,
 *         DB_TEXT(node_id)
 *         DB_INT(generation)
 *         DB_ENUM(state, sandbox_state));
 *
 * SQL's NULL reads as NULL, zero or false.
 */
#pragma once

#include <libpq-fe.h>
#include <stddef.h>

#include "lib/enum.h"
#include "lib/error.h"
#include "lib/json.h"

#define AUTO_ROWS AUTO(release_rows)

enum db_column_kind { DB_KIND_TEXT, DB_KIND_INT, DB_KIND_BOOL, DB_KIND_JSON, DB_KIND_ENUM };

struct db_column {
    const char *name;
    enum db_column_kind kind;
    size_t offset;
    const struct enum_type *values; /* of a DB_KIND_ENUM */
};

struct db_row_type {
    const char *name;
    size_t size;
    const struct db_column *columns; /* ends with a row of zeros */
};

/* clang-format off */
#define DB_TEXT(name)       (const char *, name, DB_KIND_TEXT, NULL)
#define DB_INT(name)        (int64_t, name, DB_KIND_INT, NULL)
#define DB_BOOL(name)       (bool, name, DB_KIND_BOOL, NULL)
#define DB_JSON(name)       (json_t *, name, DB_KIND_JSON, NULL)
#define DB_ENUM(name, type) (enum type, name, DB_KIND_ENUM, &type##_enum)

#define DB_ROW(name, columns) \
    struct name { DB_END_(DB_MEMBERS_A_ columns) }; \
    UNUSED static const struct db_row_type *name##_row_type(void) \
    { \
        typedef struct name self; \
        static const struct db_column table[] = {DB_END_(DB_COLUMNS_A_ columns) {0}}; \
        static const struct db_row_type type = {#name, sizeof(self), table}; \
        return &type; \
    } \
    struct name

/*
 * `columns` expands to (a)(b)(c). A macro cannot call itself, so each walk of that sequence is a
 * pair of macros that end in each other's name. DB_END_ removes the name that is left over.
 */
#define DB_MEMBERS_A_(type, name, ...) type name; DB_MEMBERS_B_
#define DB_MEMBERS_B_(type, name, ...) type name; DB_MEMBERS_A_
#define DB_COLUMN_(type, name, kind, values) {#name, kind, offsetof(self, name), values},
#define DB_COLUMNS_A_(...) DB_COLUMN_(__VA_ARGS__) DB_COLUMNS_B_
#define DB_COLUMNS_B_(...) DB_COLUMN_(__VA_ARGS__) DB_COLUMNS_A_
#define DB_END_(...) DB_PASTE_END_(__VA_ARGS__)
#define DB_PASTE_END_(...) __VA_ARGS__##END
#define DB_MEMBERS_A_END
#define DB_MEMBERS_B_END
#define DB_COLUMNS_A_END
#define DB_COLUMNS_B_END
/* clang-format on */

/*
 * Takes `result`, and replaces the array that `rows` points to, which is NULL if there are no rows.
 * The array owns its text and JSON. Fails if an enum's column holds a name that it does not have.
 */
int db_rows_decode(const struct db_row_type *type, PGresult *result, void *rows, struct error *err)
    MUST_CHECK;
/* The length of such an array; 0 for NULL. */
size_t db_row_count(const void *rows);
/* Frees the array that `rows` points to, and sets the pointer to NULL. */
void release_rows(void *rows);
