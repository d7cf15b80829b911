#include "cli/client/arguments.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/service/options.h"
#include "lib/text.h"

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

json_t *number_option(const char *option, const char *text)
{
    int64_t number = 0;

    if (text && !text_to_integer(text, 0, INT32_MAX, &number))
        usage_error("--%s must be a whole number, not '%s'", option, text);
    return text ? json_integer(number) : json_null();
}

json_t *resource_options(const char *vcpu, const char *memory, const char *disk)
{
    return json_pack("{s:o,s:o,s:o}", "vcpu", number_option("vcpu", vcpu), "memory_mib",
                     number_option("memory", memory), "disk_mib", number_option("disk", disk));
}
