#include "lib/postgres/row.h"

#include "lib/alloc.h"
#include "lib/text.h"

/* Callers see only `rows`. */
struct row_array {
    const struct db_row_type *type;
    PGresult *result; /* which the text members point into */
    max_align_t rows[];
};

static struct row_array *array_of(const void *rows)
{
    return (struct row_array *)((char *)rows - offsetof(struct row_array, rows));
}

static void *member_at(struct row_array *array, int row, const struct db_column *column)
{
    return (char *)array->rows + row * array->type->size + column->offset;
}

static int decode_value(const struct db_column *column, const char *text, void *member,
                        struct error *err)
{
    switch (column->kind) {
    case DB_KIND_TEXT:
        *(const char **)member = text;
        break;
    case DB_KIND_INT:
        *(int64_t *)member = strtoll(text, NULL, 10);
        break;
    case DB_KIND_BOOL:
        *(bool *)member = text_equal(text, "t");
        break;
    case DB_KIND_JSON:
        *(json_t **)member = json_parse(text);
        break;
    case DB_KIND_ENUM:
        *(unsigned *)member = enum_parse(column->values, text);
        if (!*(unsigned *)member)
            return fail(err, EIO, "database: unknown %s '%s'", column->values->description, text);
    }
    return 0;
}

static int decode_column(struct row_array *array, const struct db_column *column, struct error *err)
{
    const PGresult *result = array->result;
    int index = PQfnumber(result, column->name);

    if (index < 0)
        return fail(err, EIO, "database: no column for %s.%s", array->type->name, column->name);
    for (int row = 0; row < PQntuples(result); row++)
        if (!PQgetisnull(result, row, index))
            TRY(decode_value(column, PQgetvalue(result, row, index), member_at(array, row, column),
                             err));
    return 0;
}

int db_rows_decode(const struct db_row_type *type, PGresult *result, void *rows, struct error *err)
{
    release_rows(rows);
    if (PQntuples(result) == 0) {
        PQclear(result);
        return 0;
    }

    struct row_array *array = xcalloc(1, sizeof(*array) + PQntuples(result) * type->size);
    AUTO_ROWS void *decoded = array->rows;
    array->type = type;
    array->result = result;
    for (const struct db_column *column = type->columns; column->name; column++)
        TRY(decode_column(array, column, err));
    *(void **)rows = TAKE(decoded);
    return 0;
}

size_t db_row_count(const void *rows)
{
    return rows ? PQntuples(array_of(rows)->result) : 0;
}

void release_rows(void *rows)
{
    void *first = TAKE(*(void **)rows);

    if (!first)
        return;

    struct row_array *array = array_of(first);
    for (const struct db_column *column = array->type->columns; column->name; column++)
        for (int row = 0; column->kind == DB_KIND_JSON && row < PQntuples(array->result); row++)
            json_decref(*(json_t **)member_at(array, row, column));
    PQclear(array->result);
    free(array);
}
