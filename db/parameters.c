#include "db/parameters.h"

#include "lib/alloc.h"

char *db_join_names(const char *const *names)
{
    struct buffer text = {0};

    for (; *names; names++)
        buffer_printf(&text, "%s%s", text.length ? " " : "", *names);
    return buffer_take_text(&text);
}

void db_records_add(struct db_records *records, const char *key)
{
    if (!records->array)
        records->array = json_array();
    json_array_append_new(records->array, json_object());
    db_records_set_text(records, "id", key);
    buffer_printf(&records->keys, "%s%s", records->keys.length ? " " : "", key);
}

static void set_column(struct db_records *records, const char *column, json_t *value)
{
    json_t *row = json_array_get(records->array, json_array_size(records->array) - 1);

    json_object_set_new_nocheck(row, column, value);
}

void db_records_set_text(struct db_records *records, const char *column, const char *value)
{
    if (value && *value)
        set_column(records, column, json_text(value));
}

void db_records_set_integer(struct db_records *records, const char *column, int64_t value)
{
    set_column(records, column, json_integer(value));
}

void db_records_set_boolean(struct db_records *records, const char *column, bool value)
{
    set_column(records, column, json_boolean(value));
}

const char *db_records_json(struct db_records *records)
{
    free(records->text);
    records->text = json_serialize(records->array);
    return records->text;
}

void db_records_done(struct db_records *records)
{
    json_decref(records->array);
    buffer_done(&records->keys);
    free(records->text);
}
