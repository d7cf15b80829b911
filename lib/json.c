#include "lib/json.h"

#include <stdbool.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/text.h"

#define MAX_DEPTH 64
#define MAX_VALUES 50000
/* The memory that Jansson and malloc use per value, per object and per member, rounded up. */
#define VALUE_COST 96
#define OBJECT_COST 160
#define MEMBER_COST 96

json_t *json_text(const char *text)
{
    AUTO_FREE char *valid = text ? text_to_valid_utf8(text) : NULL;

    return valid ? json_string_nocheck(valid) : json_null();
}

json_t *json_base64(struct bytes data)
{
    AUTO_BUFFER struct buffer encoded = {0};

    base64_encode(&encoded, data);
    return json_stringn_nocheck(encoded.data, encoded.length);
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

char *json_serialize(const json_t *value)
{
    return value ? check_allocation(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY)) : NULL;
}

size_t json_footprint(const json_t *value)
{
    size_t size =
        VALUE_COST + json_string_length(value) + (json_is_object(value) ? OBJECT_COST : 0);
    const char *key;
    json_t *inner;
    size_t index;

    json_object_foreach ((json_t *)value, key, inner)
        size += MEMBER_COST + strlen(key) + json_footprint(inner);
    json_array_foreach (value, index, inner)
        size += json_footprint(inner);
    return size;
}

json_t *json_parse(const char *text)
{
    return text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
}

static bool is_within_limits(struct bytes text)
{
    const char *bytes = text.data;
    int depth = 0, values = 0;
    bool quoted = false;

    for (size_t at = 0; at < text.length && depth <= MAX_DEPTH && values <= MAX_VALUES; at++) {
        char byte = bytes[at];
        bool opens = byte == '[' || byte == '{';

        if (quoted) {
            quoted = byte != '"';
            at += byte == '\\';
            continue;
        }
        quoted = byte == '"';
        values += opens || byte == ',';
        depth += opens - (byte == ']' || byte == '}');
    }
    return depth <= MAX_DEPTH && values <= MAX_VALUES;
}

json_t *json_parse_untrusted(struct bytes text, size_t flags, json_error_t *error)
{
    if (is_within_limits(text))
        return json_loadb(text.data, text.length, flags, error);
    if (error) {
        *error = (json_error_t){.line = 1, .column = 1};
        FORMAT(error->text, "more than %d levels or %d values", MAX_DEPTH, MAX_VALUES);
    }
    return NULL;
}
