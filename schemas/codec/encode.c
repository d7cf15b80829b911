/* Encodes records as msgpack. */
#include <msgpack.h>
#include <string.h>

#include "lib/list.h"
#include "lib/os/file.h"
#include "schemas/codec/record.h"

static void pack_record(msgpack_packer *packer, struct message message, size_t extra_members);

static int append(void *buffer, const char *data, size_t length)
{
    buffer_append(buffer, data, length);
    return 0;
}

static void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str_with_body(packer, text, strlen(text));
}

static bool is_present(const struct field *field, const void *slot)
{
    switch (field->kind) {
    case FIELD_INT:
        return *(const int64_t *)slot != 0 || field->flags & REQUIRED;
    case FIELD_BOOL:
        return *(const bool *)slot;
    case FIELD_ENUM:
        return *(const unsigned *)slot != 0;
    case FIELD_BYTES:
        return ((const struct bytes *)slot)->length > 0 || field->flags & REQUIRED;
    default:
        return *(const void *const *)slot != NULL;
    }
}

static void pack_value(msgpack_packer *packer, const struct field *field, const void *slot)
{
    switch (field->kind) {
    case FIELD_INT:
        msgpack_pack_int64(packer, *(const int64_t *)slot);
        break;
    case FIELD_BOOL:
        msgpack_pack_true(packer);
        break;
    case FIELD_ENUM:
        pack_text(packer, enum_name(field->values, *(const unsigned *)slot));
        break;
    case FIELD_BYTES:
        msgpack_pack_bin_with_body(packer, ((const struct bytes *)slot)->data,
                                   ((const struct bytes *)slot)->length);
        break;
    case FIELD_TEXT:
    case FIELD_JSON:
        pack_text(packer, *(const char *const *)slot);
        break;
    case FIELD_ONE:
        pack_record(packer, (struct message){field->inner(), *(const void *const *)slot}, 0);
        break;
    case FIELD_TEXTS:
    case FIELD_MANY: {
        const void *const *items = *(const void *const *const *)slot;

        msgpack_pack_array(packer, array_length(items));
        for (; *items; items++)
            if (field->inner)
                pack_record(packer, (struct message){field->inner(), *items}, 0);
            else
                pack_text(packer, *items);
    }
    }
}

static void pack_record(msgpack_packer *packer, struct message message, size_t extra_members)
{
    const char *record = message.record;
    size_t count = extra_members;

    for (const struct field *field = message.type->fields; field->name; field++)
        count += is_present(field, record + field->offset);
    msgpack_pack_map(packer, count);
    for (const struct field *field = message.type->fields; field->name; field++) {
        if (!is_present(field, record + field->offset))
            continue;
        pack_text(packer, field->name);
        pack_value(packer, field, record + field->offset);
    }
}

void record_encode(struct buffer *out, struct message message)
{
    pack_record(&(msgpack_packer){out, append}, message, 0);
}

void record_encode_around(struct buffer *out, struct message outer, const char *key,
                          struct message inner)
{
    msgpack_packer packer = {out, append};

    pack_record(&packer, outer, 1);
    pack_text(&packer, key);
    pack_record(&packer, inner, 0);
}

int record_save(const char *path, struct message message, struct error *err)
{
    AUTO_BUFFER struct buffer encoded = {0};

    record_encode(&encoded, message);
    return file_replace(path, buffer_bytes(&encoded), 0644, err);
}
