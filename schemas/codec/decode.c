/* Decodes records from untrusted msgpack. */
#include <msgpack.h>
#include <stddef.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "schemas/codec/record.h"

#define MAX_VALUES 200000
#define MAX_FILE_SIZE MIB(16)
#define ZONE_CHUNK_SIZE 512

/* The allocation behind a decoded record. Callers see only `record`. */
struct allocation {
    const struct record_type *type;
    msgpack_zone zone;
    max_align_t record[];
};

/* The layout of a msgpack value whose first byte is from 0xc4 to 0xdf. */
struct format {
    uint8_t count_size;       /* bytes of a big-endian count */
    uint8_t fixed_size;       /* bytes that follow the count, whatever its value */
    uint8_t values_per_count; /* nested values per unit of the count; 0 if it counts bytes */
};

static const struct format formats[] = {
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* bin */
    {1, 1, 0}, {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0}, {0, 8, 0},                                   /* float */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0}, {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1}, {4, 0, 1},                                   /* array */
    {2, 0, 2}, {4, 0, 2},                                   /* map */
};

static int read_record(msgpack_zone *zone, const struct record_type *type,
                       const msgpack_object *map, char *record, struct error *err);

/* msgpack-c allocates memory for any count that the input claims, so check the counts first. */
static bool is_one_bounded_value(struct bytes encoded)
{
    const uint8_t *bytes = encoded.data;
    uint64_t at = 0, expected = 1;

    for (uint64_t seen = 0; seen < expected; seen++) {
        if (at >= encoded.length || expected > MAX_VALUES)
            return false;

        uint8_t first = bytes[at++];
        struct format format = {0};
        uint64_t count = 0;
        if (first >= 0x80 && first <= 0x9f) {
            format.values_per_count = first <= 0x8f ? 2 : 1;
            count = first & 0x0f;
        } else if (first >= 0xa0 && first <= 0xbf) {
            count = first & 0x1f;
        } else if (first >= 0xc4 && first <= 0xdf) {
            format = formats[first - 0xc4];
        }
        for (int i = 0; i < format.count_size; i++, at++)
            count = count << 8 | (at < encoded.length ? bytes[at] : 0);
        expected += count * format.values_per_count;
        at += format.fixed_size + (format.values_per_count ? 0 : count);
    }
    return at == encoded.length;
}

static void *zone_allocate(msgpack_zone *zone, size_t size)
{
    /* The zone aligns only to an int. */
    char *start = check_allocation(msgpack_zone_malloc_no_align(zone, size + sizeof(int64_t)));

    return memset(start + -(uintptr_t)start % sizeof(int64_t), 0, size);
}

static char *zone_copy(msgpack_zone *zone, const char *data, size_t length)
{
    char *copy = check_allocation(msgpack_zone_malloc_no_align(zone, length + 1));

    memcpy(copy, data, length);
    copy[length] = '\0';
    return copy;
}

static const msgpack_object *find_member(const msgpack_object *map, const char *key)
{
    size_t length = strlen(key);

    for (uint32_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
        const msgpack_object_kv *member = &map->via.map.ptr[i];

        if (member->key.type == MSGPACK_OBJECT_STR && member->key.via.str.size == length &&
            memcmp(member->key.via.str.ptr, key, length) == 0)
            return member->val.type == MSGPACK_OBJECT_NIL ? NULL : &member->val;
    }
    return NULL;
}

/* Reads a string or a nested record, which is a field's value or an element of its list. */
static int read_item(msgpack_zone *zone, const struct field *field, const msgpack_object *value,
                     const void **item, struct error *err)
{
    if (field->inner) {
        char *inner = zone_allocate(zone, field->inner()->size);

        *item = inner;
        return read_record(zone, field->inner(), value, inner, err);
    }
    if (value->type != MSGPACK_OBJECT_STR || memchr(value->via.str.ptr, '\0', value->via.str.size))
        return fail(err, EBADMSG, "not text");
    *item = zone_copy(zone, value->via.str.ptr, value->via.str.size);
    return field->flags & NAME && !text_is_name(*item) ? fail(err, EBADMSG, "not a name") : 0;
}

static int read_value(msgpack_zone *zone, const struct field *field, const msgpack_object *value,
                      void *slot, struct error *err)
{
    switch (field->kind) {
    case FIELD_INT:
        if (value->type != MSGPACK_OBJECT_NEGATIVE_INTEGER &&
            (value->type != MSGPACK_OBJECT_POSITIVE_INTEGER || value->via.u64 > INT64_MAX))
            return fail(err, EBADMSG, "not an integer");
        *(int64_t *)slot = value->via.i64;
        return 0;
    case FIELD_BOOL:
        if (value->type != MSGPACK_OBJECT_BOOLEAN)
            return fail(err, EBADMSG, "not a boolean");
        *(bool *)slot = value->via.boolean;
        return 0;
    case FIELD_ENUM: {
        const void *name = NULL;

        TRY(read_item(zone, field, value, &name, err));
        *(unsigned *)slot = enum_parse(field->values, name);
        return *(unsigned *)slot ? 0 : fail(err, EBADMSG, "unknown %s", field->values->description);
    }
    case FIELD_BYTES:
        if (value->type != MSGPACK_OBJECT_BIN)
            return fail(err, EBADMSG, "not bytes");
        *(struct bytes *)slot = (struct bytes){
            zone_copy(zone, value->via.bin.ptr, value->via.bin.size), value->via.bin.size};
        return 0;
    case FIELD_TEXTS:
    case FIELD_MANY: {
        if (value->type != MSGPACK_OBJECT_ARRAY)
            return fail(err, EBADMSG, "not a list");

        const void **items = zone_allocate(zone, (value->via.array.size + 1) * sizeof(void *));
        *(const void ***)slot = items;
        for (uint32_t i = 0; i < value->via.array.size; i++)
            TRY(read_item(zone, field, &value->via.array.ptr[i], &items[i], err));
        return 0;
    }
    default:
        return read_item(zone, field, value, slot, err);
    }
}

static int read_record(msgpack_zone *zone, const struct record_type *type,
                       const msgpack_object *map, char *record, struct error *err)
{
    if (!map || map->type != MSGPACK_OBJECT_MAP)
        return fail(err, EBADMSG, "%s: not a map", type->name);
    for (const struct field *field = type->fields; field->name; field++) {
        const msgpack_object *value = find_member(map, field->name);

        if (!value && field->flags & REQUIRED)
            return fail(err, EBADMSG, "%s.%s: missing", type->name, field->name);
        if (value && read_value(zone, field, value, record + field->offset, err) < 0)
            return fail_context(err, "%s.%s", type->name, field->name);
    }
    return 0;
}

static struct allocation *allocation_of(const void *record)
{
    return (struct allocation *)((char *)record - offsetof(struct allocation, record));
}

int record_decode(const struct record_type *type, struct bytes encoded, const char *key,
                  void *record, struct error *err)
{
    AUTO(msgpack_zone_destroy) msgpack_zone scratch;
    msgpack_object root;

    if (!msgpack_zone_init(&scratch, ZONE_CHUNK_SIZE))
        check_allocation(NULL);
    if (!is_one_bounded_value(encoded) || msgpack_unpack(encoded.data, encoded.length, NULL,
                                                         &scratch, &root) != MSGPACK_UNPACK_SUCCESS)
        return fail(err, EBADMSG, "%s: not well-formed msgpack", type->name);

    struct allocation *allocation = xcalloc(1, sizeof(*allocation) + type->size);
    AUTO_RECORD void *decoded = allocation->record;
    allocation->type = type;
    if (!msgpack_zone_init(&allocation->zone, ZONE_CHUNK_SIZE))
        check_allocation(NULL);
    TRY(read_record(&allocation->zone, type, key ? find_member(&root, key) : &root, decoded, err));
    release_record(record);
    *(void **)record = TAKE(decoded);
    return 0;
}

void *record_copy(struct message message)
{
    AUTO_BUFFER struct buffer encoded = {0};
    void *copy = NULL;
    struct error err;

    record_encode(&encoded, message);
    if (record_decode(message.type, buffer_bytes(&encoded), NULL, &copy, &err) < 0) {
        log_error("copy of a record that breaks its declaration: %s", err.message);
        abort();
    }
    return copy;
}

const struct record_type *record_type_of(const void *record)
{
    return record ? allocation_of(record)->type : NULL;
}

void record_free(const void *record)
{
    if (!record)
        return;
    msgpack_zone_destroy(&allocation_of(record)->zone);
    free(allocation_of(record));
}

void release_record(const void *pointer)
{
    record_free(*(const void *const *)pointer);
}

int record_load(const struct record_type *type, const char *path, void *record, struct error *err)
{
    AUTO_BUFFER struct buffer encoded = {0};

    TRY(file_read(path, MAX_FILE_SIZE, &encoded, err));
    return record_decode(type, buffer_bytes(&encoded), NULL, record, err) < 0
               ? fail_context(err, "%s", path)
               : 0;
}
