#include "cli/client/table.h"

#include <string.h>
#include <sys/param.h>

#include "cli/client/client.h"
#include "cli/client/size.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/service/options.h"
#include "lib/text.h"

#define TIMESTAMP_SECONDS_LENGTH (sizeof("2000-01-01T00:00:00") - 1)

const json_t *json_get_nested(const json_t *item, const char *member)
{
    AUTO_FREE char *path = xstrdup(member);

    for (char *rest = path, *name; (name = strsep(&rest, "."));)
        item = json_object_get(item, name);
    return item;
}

/* The items of a list are shown with commas between them. */
static char *format_value(const json_t *value)
{
    AUTO_BUFFER struct buffer text = {0};
    const json_t *item;
    size_t index;

    if (!json_is_array(value))
        return json_is_string(value) ? xstrdup(json_string_value(value)) : json_serialize(value);
    json_array_foreach (value, index, item) {
        AUTO_FREE char *part = format_value(item);

        buffer_printf(&text, "%s%s", index ? "," : "", part);
    }
    return xstrdup(text.data ?: "-");
}

static bool is_timestamp(const char *member)
{
    return text_equal(member, "time") || text_equal(strrchr(member, '_'), "_at");
}

static char *format_cell(const json_t *row, const struct column *column)
{
    const char *member = column->member;
    const json_t *item = json_get_nested(row, member);

    if (!item || json_is_null(item))
        return xstrdup("-");
    if (column->is_size)
        return format_size(json_integer_value(item));
    if (json_is_real(item))
        return xasprintf("%.2f", json_real_value(item));

    AUTO_FREE char *text = format_value(item);
    /* Fractions of a second are left out. */
    if (is_timestamp(member) && strlen(text) > TIMESTAMP_SECONDS_LENGTH)
        memcpy(text + TIMESTAMP_SECONDS_LENGTH, "Z", 2);
    return text_printable(text);
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}

void table_print(const struct column *columns, const json_t *items, bool as_json)
{
    AUTO_OWNING_LIST struct list cells = {0};
    size_t count = 0;

    if (as_json) {
        print_json(items);
        return;
    }
    for (; columns[count].title; count++)
        list_add(&cells, xstrdup(columns[count].title));
    for (size_t row = 0; row < json_array_size(items); row++)
        for (size_t i = 0; i < count; i++)
            list_add(&cells, format_cell(json_array_get(items, row), &columns[i]));

    AUTO_FREE size_t *widths = xcalloc(count, sizeof(*widths));
    for (size_t i = 0; count && i < cells.count; i++)
        widths[i % count] = MAX(widths[i % count], strlen(cells.items[i]));
    for (size_t i = 0; count && i < cells.count; i++) {
        bool last = i % count == count - 1;

        printf("%-*s%s", last ? 0 : (int)widths[i % count], (char *)cells.items[i],
               last ? "\n" : "  ");
    }
}

void table_print_ids(const struct column *columns, const json_t *items)
{
    for (size_t row = 0; row < json_array_size(items); row++) {
        AUTO_FREE char *id = format_cell(json_array_get(items, row), columns);

        puts(id);
    }
}

void table_check_format(bool quiet, bool as_json)
{
    if (quiet && as_json)
        usage_error("give either --quiet or --json");
}

int table_list(const char *path, const struct column *columns, bool as_json, struct error *err)
{
    json_auto_t *items = NULL;

    TRY(client_list(path, &items, err));
    table_print(columns, items, as_json);
    return 0;
}

int finish_line(struct error *err)
{
    if (putchar('\n') == EOF || fflush(stdout) != 0)
        return fail_errno(err, "write");
    return 0;
}

void print_cause(const struct error *err)
{
    AUTO_FREE char *message = xstrdup(err->message);

    fputs("berth: ", stderr);
    for (char *rest = message, *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *safe = text_printable(line);

        fprintf(stderr, "%s\n", safe);
    }
}
