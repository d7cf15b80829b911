#include "services/api/sandboxes/metadata.h"

#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/text.h"

#define INDEXED_PAIRS 8

/* Whether metadata that is no string can read so. */
static bool is_literal(const char *text)
{
    return text_is_one_of(text, TEXTS("true", "false", DECIMAL(strtoll(text, NULL, 10))));
}

static void append_comparison(struct buffer *path, const char *key, const json_t *value)
{
    json_auto_t *key_json = json_string(key);
    AUTO_FREE char *name = json_serialize(key_json);
    AUTO_FREE char *quoted = json_serialize(value);

    buffer_printf(path, "%s($.%s == %s", path->length ? " && " : "", name, quoted);
    if (is_literal(json_string_value(value)))
        buffer_printf(path, " || $.%s == %s", name, json_string_value(value));
    buffer_printf(path, ")");
}

struct metadata_filter metadata_filter_of(json_t *wanted)
{
    json_auto_t *owned = wanted;
    struct buffer path = {0};
    size_t count = 0;
    const char *key;
    json_t *value;

    json_object_foreach (owned, key, value)
        if (count++ < INDEXED_PAIRS)
            append_comparison(&path, key, value);
    return (struct metadata_filter){json_serialize(owned), count ? buffer_take_text(&path) : NULL};
}

void metadata_filter_done(struct metadata_filter *filter)
{
    free(filter->pairs);
    free(filter->path);
}
