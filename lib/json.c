#include "lib/json.h"

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/text.h"

json_t *json_text(const char *text)
{
    AUTO_FREE char *valid = text ? text_valid(text) : NULL;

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

json_t *json_parse(const char *text)
{
    return text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
}
