/*
 * Records: msgpack maps with a matching C struct. Each is declared once, in a file that
 * schemas/records/all.def lists:
 *
 *     RECORD(name, "what it is", TEXT(field, flags, "what it means") INT(…) …)
 *
 * That generates `struct name`, its codec, its JSON view and its entry in the reference.
 *
 * A field that is NULL, 0 or false is not sent, and a reader skips fields that it does not know. A
 * record may therefore gain optional fields, but a field can never be renamed or change its kind.
 */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "schemas/lifecycle.h"

#define AUTO_RECORD AUTO(release_record)

/* The record_type of `struct name`. */
#define TYPE(name) (name##_type())
/* These make a `struct message` from initializers, and from a pointer to a `struct name`. */
#define MESSAGE(name, ...) ((struct message){TYPE(name), &(const struct name){__VA_ARGS__}})
#define MESSAGE_OF(name, pointer) ((struct message){TYPE(name), (const struct name *){pointer}})
/* Casts a decoded record to a `struct name`, or gives NULL if it has another type. */
#define RECORD_AS(name, record) \
    ((record) && record_type_of(record) == TYPE(name) ? (const struct name *)(record) : NULL)

enum field_kind {
    FIELD_TEXT, /* any bytes but NUL */
    FIELD_INT,
    FIELD_BOOL,
    FIELD_ENUM, /* its name, as text */
    FIELD_BYTES,
    FIELD_JSON,  /* text that holds a JSON document */
    FIELD_TEXTS, /* NULL-terminated */
    FIELD_ONE,   /* a pointer to another record */
    FIELD_MANY,  /* NULL-terminated pointers to other records */
};

enum field_flags {
    OPTIONAL = 0,
    REQUIRED = 1 << 0,
    PRIVATE = 1 << 1, /* left out of the JSON view */
    NAME = 1 << 2,    /* text that text_is_name accepts, so it is safe in a path or subject */
    ID = NAME | REQUIRED,
};

struct field {
    const char *name;
    enum field_kind kind;
    enum field_flags flags;
    size_t offset;
    const char *doc;
    const struct record_type *(*inner)(void);
    const struct enum_type *values; /* of a FIELD_ENUM */
};

struct record_type {
    const char *name, *doc;
    size_t size;
    const struct field *fields; /* ends with a zeroed row */
};

/* A record together with its type. */
struct message {
    const struct record_type *type;
    const void *record;
};

#define TEXT(name, ...) const char *name;
#define INT(name, ...) int64_t name;
#define BOOL(name, ...) bool name;
#define ENUM(name, type, ...) enum type name;
#define BYTES(name, ...) struct bytes name;
#define JSON(name, ...) const char *name;
#define TEXT_LIST(name, ...) const char *const *name;
#define ONE(name, inner, ...) const struct inner *name;
#define MANY(name, inner, ...) const struct inner *const *name;
#define RECORD(name, doc, ...) \
    struct name { \
        __VA_ARGS__ \
    }; \
    const struct record_type *name##_type(void);
#include "schemas/records/all.def"
#undef TEXT
#undef INT
#undef BOOL
#undef ENUM
#undef BYTES
#undef JSON
#undef TEXT_LIST
#undef ONE
#undef MANY
#undef RECORD

/* Returns the type with that name, or NULL. */
const struct record_type *record_type_named(const char *name);

/* Appends the record to `out` as msgpack. */
void record_encode(struct buffer *out, struct message message);
/* Encodes `outer` with one extra member, `inner`, under `key`. */
void record_encode_around(struct buffer *out, struct message outer, const char *key,
                          struct message inner);

/*
 * Decodes untrusted bytes. `record` is the address of a pointer, which must be NULL or an earlier
 * decoded record. On success that one is freed and replaced. The new record owns all of its data,
 * and is freed with record_free. If `key` is not NULL, decodes the map's member of that name.
 */
int record_decode(const struct record_type *type, struct bytes encoded, const char *key,
                  void *record, struct error *err) MUST_CHECK;
/* Returns a deep copy, which is freed with record_free. */
void *record_copy(struct message message);
/* Returns the type of a decoded or copied record, or NULL for NULL. */
const struct record_type *record_type_of(const void *record);
void record_free(const void *record);
void release_record(const void *pointer);

/* These read and write a file that contains one record. */
int record_load(const struct record_type *type, const char *path, void *record, struct error *err)
    MUST_CHECK;
int record_save(const char *path, struct message message, struct error *err) MUST_CHECK;
