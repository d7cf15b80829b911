#include "cli/client/arguments.h"

#include <ctype.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/service/options.h"
#include "lib/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

json_t *pairs_to_object(const struct list *pairs, json_t *(*encode)(const char *value))
{
    json_t *object = json_object();

    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i];
        AUTO_FREE char *name = xstrndup(pair, strcspn(pair, "="));
        const char *value = text_after(pair + strlen(name), "=") ?: getenv(name);

        if (!value)
            usage_error("%s has no value; write %s=VALUE", name, name);
        if (json_object_set_new(object, name, encode(value)) < 0)
            usage_error("%s and its value must be UTF-8", name);
    }
    return object;
}

json_t *metadata_options(const struct list *pairs)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (!strchr(pairs->items[i], '='))
            usage_error("--metadata must be KEY=VALUE, not '%s'", (char *)pairs->items[i]);
    return pairs_to_object(pairs, json_string);
}

static json_t *whole_number_option(const char *option, const char *unit, const char *text)
{
    int64_t number = 0;

    if (text && !text_to_integer(text, 0, INT32_MAX, &number))
        usage_error("--%s must be a whole number%s, not '%s'", option, unit, text);
    return text ? json_integer(number) : json_null();
}

json_t *number_option(const char *option, const char *text)
{
    return whole_number_option(option, "", text);
}

json_t *resource_options(const char *vcpu, const char *memory, const char *disk)
{
    return json_pack("{s:o,s:o,s:o}", "vcpu", number_option("vcpu", vcpu), "memory_mib",
                     whole_number_option("memory", " of MiB", memory), "disk_mib",
                     whole_number_option("disk", " of MiB", disk));
}

int read_secret_value(const char *name, json_t **value, struct error *err)
{
    AUTO_FREE char *prompt = xasprintf("Value of %s: ", name);
    AUTO_BUFFER struct buffer input = {0};
    char block[4096];

    if (isatty(STDIN_FILENO))
        buffer_printf(&input, "%s", getpass(prompt) ?: "");
    else
        for (size_t length;
             input.length < MIB(1) && (length = fread(block, 1, sizeof(block), stdin));)
            buffer_append(&input, block, length);
    if (text_after(input.data, BYTE_ORDER_MARK))
        buffer_consume(&input, strlen(BYTE_ORDER_MARK));
    while (input.length > 0 && isspace((unsigned char)input.data[input.length - 1]))
        input.length--;
    if (input.length == 0)
        return fail(err, EINVAL, "give the value of %s on standard input", name);
    *value = json_stringn(input.data, input.length);
    return *value ? 0 : fail(err, EINVAL, "the value of %s must be UTF-8", name);
}
