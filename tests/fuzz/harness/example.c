/* Seeds for every record, made from its declaration, so that none can be forgotten. */
#include <msgpack.h>

#include "tests/fuzz/harness/fuzz.h"

static void pack_record(msgpack_packer *packer, const struct record_type *type);

static int append(void *buffer, const char *data, size_t length)
{
    buffer_append(buffer, data, length);
    return 0;
}

static void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str_with_body(packer, text, strlen(text));
}

static void pack_value(msgpack_packer *packer, const struct field *field)
{
    if (field->kind == FIELD_TEXTS || field->kind == FIELD_MANY)
        msgpack_pack_array(packer, 1);
    if (field->inner)
        pack_record(packer, field->inner());
    else if (field->kind == FIELD_INT)
        msgpack_pack_int(packer, 1);
    else if (field->kind == FIELD_BOOL)
        msgpack_pack_true(packer);
    else if (field->kind == FIELD_ENUM)
        pack_text(packer, field->values->names[0]);
    else if (field->kind == FIELD_BYTES)
        msgpack_pack_bin_with_body(packer, "\0\1", 2);
    else
        pack_text(packer, field->kind == FIELD_JSON ? "{\"a\":[1]}" : "a");
}

static void pack_record(msgpack_packer *packer, const struct record_type *type)
{
    size_t count = 0;

    while (type->fields[count].name)
        count++;
    msgpack_pack_map(packer, count);
    for (const struct field *field = type->fields; field->name; field++) {
        pack_text(packer, field->name);
        pack_value(packer, field);
    }
}

void example_encode(struct buffer *out, const struct record_type *type)
{
    pack_record(&(msgpack_packer){out, append}, type);
}
