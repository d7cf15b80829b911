#include "schemas/codec/json_view.h"

static json_t *view_item(const struct field *field, const void *item)
{
    return field->inner ? record_view((struct message){field->inner(), item}) : json_text(item);
}

static json_t *view_list(const struct field *field, const void *const *items)
{
    json_t *array = json_array();

    for (; *items; items++)
        json_array_append_new(array, view_item(field, *items));
    return array;
}

static json_t *view_value(const struct field *field, const void *slot)
{
    if (field->kind == FIELD_INT)
        return json_integer(*(const int64_t *)slot);
    if (field->kind == FIELD_BOOL)
        return json_boolean(*(const bool *)slot);
    if (field->kind == FIELD_ENUM) {
        const char *name = enum_name(field->values, *(const unsigned *)slot);

        return name ? json_string(name) : NULL;
    }
    if (field->kind == FIELD_BYTES)
        return json_base64(*(const struct bytes *)slot);

    const void *pointer = *(const void *const *)slot;
    if (!pointer)
        return NULL;
    if (field->kind == FIELD_JSON)
        return json_parse(pointer);
    return field->kind == FIELD_TEXTS || field->kind == FIELD_MANY ? view_list(field, pointer)
                                                                   : view_item(field, pointer);
}

json_t *record_view(struct message message)
{
    json_t *object = json_object();

    for (const struct field *field = message.type->fields; field->name; field++) {
        json_t *value = field->flags & PRIVATE
                            ? NULL
                            : view_value(field, (const char *)message.record + field->offset);

        if (value)
            json_object_set_new(object, field->name, value);
    }
    return object;
}
