#include "services/api/http/input.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/digest.h"
#include "schemas/metadata.h"

#define MAX_KEY_LENGTH 128
#define MAX_VARIABLES 256
#define MAX_VARIABLE_LENGTH 8192
#define MAX_ENVIRONMENT_SIZE 65536

struct input input_of_body(struct request *request)
{
    return (struct input){request, request->body};
}

struct input input_of_query(struct request *request)
{
    return (struct input){request, request->http->query};
}

static bool is_query(const struct input *input)
{
    return input->object == input->request->http->query;
}

json_t *input_get(const struct input *input, const char *name)
{
    json_t *value = json_is_array(input->object)
                        ? json_array_get(input->object, strtoul(name, NULL, 10))
                        : json_object_get(input->object, name);

    return json_is_null(value) ? NULL : value;
}

int input_refuse(const struct input *input, const char *name, struct error *err, const char *format,
                 ...)
{
    AUTO_FREE char *field = xasprintf("%s%.128s", input->prefix, name);
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *reason = xvasprintf(format, arguments);
    va_end(arguments);
    return refuse_field(input->request, err, field, "%s", reason);
}

static int check_absence(const struct input *input, const char *name, enum presence presence,
                         struct error *err)
{
    return presence == FIELD_REQUIRED ? input_refuse(input, name, err, "is required") : 0;
}

static void enter_field(const struct input *input, const char *name, struct input *inner)
{
    *inner = (struct input){input->request, input_get(input, name)};
    FORMAT(inner->prefix, "%s%s.", input->prefix, name);
}

int input_object(const struct input *input, const char *name, struct input *inner,
                 struct error *err)
{
    enter_field(input, name, inner);
    if (inner->object && !json_is_object(inner->object))
        return input_refuse(input, name, err, "must be an object");
    return 0;
}

int input_items(const struct input *input, const char *name, size_t maximum, struct input *inner,
                struct error *err)
{
    enter_field(input, name, inner);
    if (inner->object &&
        (!json_is_array(inner->object) || json_array_size(inner->object) > maximum))
        return input_refuse(input, name, err, "must be an array of at most %zu items", maximum);
    return 0;
}

int input_count(const struct input *items)
{
    return (int)json_array_size(items->object);
}

int input_text(const struct input *input, const char *name, enum presence presence,
               size_t max_length, const char **text, struct error *err)
{
    const json_t *value = input_get(input, name);

    if (!value)
        return check_absence(input, name, presence, err);
    if (!json_is_string(value))
        return input_refuse(input, name, err, "must be a string");
    if (json_string_length(value) > max_length)
        return input_refuse(input, name, err, "must be at most %zu bytes", max_length);
    if (strlen(json_string_value(value)) != json_string_length(value))
        return input_refuse(input, name, err, "must not contain a NUL");
    *text = json_string_value(value);
    return 0;
}

int input_choice(const struct input *input, const char *name, enum presence presence,
                 const char *const *choices, const char **choice, struct error *err)
{
    AUTO_BUFFER struct buffer all = {0};

    TRY(input_text(input, name, presence, MAX_KEY_LENGTH, choice, err));
    for (; *choices; choices++) {
        if (text_equal(*choice, *choices))
            return 0;
        buffer_printf(&all, "%s%s", all.length ? ", " : "", *choices);
    }
    if (input_get(input, name))
        return input_refuse(input, name, err, "must be one of %s", all.data);
    return 0;
}

/* Returns NULL unless the value is a string in base64. */
static json_t *decode_string(const json_t *value)
{
    AUTO_BUFFER struct buffer bytes = {0};

    if (!json_is_string(value) ||
        !base64_decode(&bytes, json_string_value(value), json_string_length(value)))
        return NULL;
    return json_stringn_nocheck(bytes.data, bytes.length);
}

int input_decode_base64_variant(const struct input *input, const char *name, struct error *err)
{
    AUTO_FREE char *variant = xasprintf("%s_base64", name);
    json_t *encoded = input_get(input, variant), *member;
    const char *key;
    size_t index;
    int failures = 0;

    if (!encoded)
        return 0;

    json_t *decoded = json_is_array(encoded)    ? json_array()
                      : json_is_object(encoded) ? json_object()
                                                : decode_string(encoded);
    json_array_foreach (encoded, index, member)
        failures |= json_array_append_new(decoded, decode_string(member));
    json_object_foreach (encoded, key, member)
        failures |= json_object_set_new(decoded, key, decode_string(member));
    failures |= json_object_set_new(input->object, name, decoded);
    return failures ? input_refuse(input, variant, err, "must be standard, padded base64") : 0;
}

int input_raw_text(const struct input *input, const char *name, enum presence presence,
                   size_t max_length, const char **text, struct error *err)
{
    TRY(input_decode_base64_variant(input, name, err));
    return input_text(input, name, presence, max_length, text, err);
}

int input_base64(const struct input *input, const char *name, enum presence presence,
                 size_t max_length, struct buffer *bytes, struct error *err)
{
    const json_t *value = input_get(input, name);

    if (!value)
        return check_absence(input, name, presence, err);
    if (!json_is_string(value) ||
        !base64_decode(bytes, json_string_value(value), json_string_length(value)))
        return input_refuse(input, name, err, "must be standard, padded base64");
    if (bytes->length > max_length)
        return input_refuse(input, name, err, "must decode to at most %zu bytes", max_length);
    return 0;
}

int input_integer(const struct input *input, const char *name, enum presence presence,
                  int64_t minimum, int64_t maximum, int64_t *number, struct error *err)
{
    const json_t *value = input_get(input, name);

    if (!value)
        return check_absence(input, name, presence, err);

    const char *digits = is_query(input) ? json_string_value(value) : NULL;
    if (text_to_integer(json_is_integer(value) ? DECIMAL(json_integer_value(value)) : digits,
                        minimum, maximum, number))
        return 0;
    return input_refuse(input, name, err, "must be a whole number from %ld to %ld", minimum,
                        maximum);
}

int input_boolean(const struct input *input, const char *name, bool *flag, struct error *err)
{
    const json_t *value = input_get(input, name);
    const char *word = is_query(input) ? json_string_value(value) : NULL;

    if (!value)
        return 0;
    if (!json_is_boolean(value) && !text_equal(word, "true") && !text_equal(word, "false"))
        return input_refuse(input, name, err, "must be true or false");
    *flag = json_is_true(value) || text_equal(word, "true");
    return 0;
}

int input_duration(const struct input *input, const char *name, enum presence presence,
                   int64_t *milliseconds, struct error *err)
{
    const json_t *value = input_get(input, name);

    if (!value)
        return check_absence(input, name, presence, err);
    if (duration_parse(json_string_value(value) ?: "", milliseconds) < 0)
        return input_refuse(input, name, err,
                            "must be a duration such as \"30s\", \"1.5m\", \"2h\" or \"7d\"");
    return 0;
}

int input_environment(const struct input *input, const char *name, struct list *entries,
                      struct error *err)
{
    struct input variables;
    const char *key;
    json_t *ignored;
    size_t size = 0;

    TRY(input_object(input, name, &variables, err));
    json_object_foreach (variables.object, key, ignored) {
        const char *value = "";

        if (!text_made_of(key, LETTERS DIGITS "_", MAX_KEY_LENGTH) || strchr(DIGITS, *key))
            return input_refuse(
                &variables, key, err,
                "a name is up to %d letters, digits and _, and cannot start with a digit",
                MAX_KEY_LENGTH);
        TRY(input_text(&variables, key, FIELD_REQUIRED, MAX_VARIABLE_LENGTH, &value, err));
        size += strlen(key) + strlen(value);
        if (json_object_size(variables.object) > MAX_VARIABLES || size > MAX_ENVIRONMENT_SIZE)
            return input_refuse(input, name, err, "must be at most %d variables and %d bytes",
                                MAX_VARIABLES, MAX_ENVIRONMENT_SIZE);
        list_add_format(entries, "%s=%s", key, value);
    }
    return 0;
}

int input_metadata(const struct input *input, const char *name, struct error *err)
{
    struct input metadata;
    const char *key;
    json_t *value;
    size_t size = 0;

    TRY(input_object(input, name, &metadata, err));
    json_object_foreach (metadata.object, key, value) {
        const char *text = "";

        if (!*key || strlen(key) > MAX_KEY_LENGTH)
            return input_refuse(&metadata, key, err, "a key is 1 to %d bytes", MAX_KEY_LENGTH);
        if (!json_is_string(value) && !json_is_integer(value) && !json_is_boolean(value))
            return input_refuse(&metadata, key, err, "must be a string, an integer or a boolean");
        if (json_is_string(value))
            TRY(input_text(&metadata, key, FIELD_REQUIRED, MAX_METADATA_VALUE_LENGTH, &text, err));
        size += strlen(key) + strlen(text);
    }
    if (json_object_size(metadata.object) > MAX_METADATA || size > MAX_METADATA_SIZE)
        return input_refuse(input, name, err, "must be at most %d values and %d bytes",
                            MAX_METADATA, MAX_METADATA_SIZE);
    return 0;
}

static int check_member(const struct input *input, const char *name, struct error *err)
{
    struct input inner;

    enter_field(input, name, &inner);
    return json_is_string(inner.object)
               ? input_text(input, name, FIELD_OPTIONAL, SIZE_MAX, &(const char *){0}, err)
               : input_check_storable(&inner, err);
}

int input_check_known(const struct input *input, const char *const *known, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (input->object, name, value)
        if (!text_is_one_of(name, known))
            return input_refuse(input, name, err, "is not a field of this request");
    return 0;
}

int input_check_storable(const struct input *input, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (input->object, name, value)
        TRY(check_member(input, name, err));
    for (size_t i = 0; i < json_array_size(input->object); i++)
        TRY(check_member(input, DECIMAL(i), err));
    return 0;
}
