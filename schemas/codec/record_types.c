/* Generates each record's record_type from its declaration. */
#include <stddef.h>

#include "lib/text.h"
#include "schemas/codec/record.h"

#define FIELD(name, kind, flags, doc, ...) \
    {#name, kind, flags, offsetof(self, name), doc, __VA_ARGS__},
#define TEXT(name, flags, doc) FIELD(name, FIELD_TEXT, flags, doc, NULL)
#define INT(name, flags, doc) FIELD(name, FIELD_INT, flags, doc, NULL)
#define BOOL(name, flags, doc) FIELD(name, FIELD_BOOL, flags, doc, NULL)
#define ENUM(name, type, flags, doc) FIELD(name, FIELD_ENUM, flags, doc, NULL, &type##_enum)
#define BYTES(name, flags, doc) FIELD(name, FIELD_BYTES, flags, doc, NULL)
#define JSON(name, flags, doc) FIELD(name, FIELD_JSON, flags, doc, NULL)
#define TEXT_LIST(name, flags, doc) FIELD(name, FIELD_TEXTS, flags, doc, NULL)
#define ONE(name, inner, flags, doc) FIELD(name, FIELD_ONE, flags, doc, inner##_type)
#define MANY(name, inner, flags, doc) FIELD(name, FIELD_MANY, flags, doc, inner##_type)
#define RECORD(name, doc, ...) \
    const struct record_type *name##_type(void) \
    { \
        typedef struct name self; \
        static const struct field fields[] = {__VA_ARGS__{0}}; \
        static const struct record_type type = {#name, doc, sizeof(self), fields}; \
        return &type; \
    }
#include "schemas/records/all.def"
#undef RECORD

const struct record_type *record_type_named(const char *name)
{
    static const struct record_type *(*const types[])(void) = {
#define RECORD(name, ...) name##_type,
#include "schemas/records/all.def"
#undef RECORD
    };

    for (size_t i = 0; i < COUNT(types); i++)
        if (text_equal(types[i]()->name, name))
            return types[i]();
    return NULL;
}
