/* `berth df`: shows what takes up space. */
#include "cli/client/client.h"
#include "cli/client/progress.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"

static json_t *new_row(const char *kind, const char *id, const char *name)
{
    return json_pack("{s:s,s:s?,s:s?,s:i,s:i,s:n}", "kind", kind, "id", id, "name", name,
                     "snapshots", 0, "stored_bytes", 0, "disk_used_bytes");
}

static void add_to_member(json_t *row, const char *member, int64_t amount)
{
    json_object_set_new(row, member, json_integer(json_get_integer(row, member) + amount));
}

/* Only a running guest can say. Asking does not count as using it. */
static void add_disk_use(json_t *row)
{
    json_auto_t *usage = NULL;
    struct error err;

    if (client_call((struct api_request){"GET",
                                         API_PATH("/sandboxes/%s/usage", json_get_text(row, "id")),
                                         .reply = &usage},
                    &err) < 0)
        return;

    const json_t *samples = json_object_get(usage, "samples");
    json_t *used =
        json_object_get(json_array_get(samples, json_array_size(samples) - 1), "disk_used_bytes");
    if (used)
        json_object_set(row, "disk_used_bytes", used);
}

/* `rows` is an object, with each row under its id. */
static int add_sandboxes(json_t *rows, struct error *err)
{
    json_auto_t *sandboxes = NULL;
    json_auto_t *snapshots = NULL;
    const json_t *item;
    size_t index;
    SHOW_PROGRESS("Measuring");

    TRY(client_list("/sandboxes", &sandboxes, err));
    TRY(client_list("/snapshots", &snapshots, err));
    json_array_foreach (sandboxes, index, item) {
        json_t *row = new_row("sandbox", json_get_text(item, "id"), json_get_text(item, "name"));

        if (text_equal(json_get_text(item, "state"), "running"))
            add_disk_use(row);
        json_object_set_new(rows, json_get_text(item, "id"), row);
    }
    json_array_foreach (snapshots, index, item) {
        const char *id = json_get_text(item, "id");
        json_t *row = json_object_get(rows, json_get_text(item, "sandbox_id") ?: "");

        /* A snapshot that has outlived its sandbox has a row of its own. */
        if (!row) {
            json_object_set_new(rows, id, new_row("snapshot", id, json_get_text(item, "label")));
            row = json_object_get(rows, id);
        }
        add_to_member(row, "snapshots", 1);
        add_to_member(row, "stored_bytes", json_get_integer(item, "stored_bytes"));
    }
    return 0;
}

static int add_templates(json_t *rows, struct error *err)
{
    json_auto_t *templates = NULL;
    const json_t *template, *release;
    size_t i, j;

    TRY(client_list("/templates", &templates, err));
    json_array_foreach (templates, i, template) {
        json_array_foreach (json_object_get(template, "variants"), j, release) {
            const char *reference = json_get_text(release, "reference");
            int64_t size = json_get_integer(release, "artifact_size_bytes");
            json_t *row = new_row("template", NULL, reference);

            json_object_update_new(row, json_pack("{s:n,s:n}", "snapshots", "stored_bytes"));
            /* A release whose contents were never measured reports its disk's capacity. */
            if (size != MIB(json_get_integer(json_object_get(release, "resources"), "disk_mib")))
                add_to_member(row, "disk_used_bytes", size);
            json_object_set_new(rows, reference, row);
        }
    }
    return 0;
}

static int compare_largest_first(const void *left, const void *right)
{
    for (const char *const *member = TEXTS("stored_bytes", "disk_used_bytes"); *member; member++) {
        int64_t a = json_get_integer(*(json_t *const *)left, *member);
        int64_t b = json_get_integer(*(json_t *const *)right, *member);

        if (a != b)
            return a > b ? -1 : 1;
    }
    return 0;
}

static json_t *sort_rows(json_t *rows)
{
    AUTO_LIST struct list order = {0};
    json_t *sorted = json_array(), *row;
    const char *key;

    json_object_foreach (rows, key, row)
        list_add(&order, row);
    if (order.count > 0)
        qsort(order.items, order.count, sizeof(*order.items), compare_largest_first);
    for (size_t i = 0; i < order.count; i++)
        json_array_append(sorted, order.items[i]);
    return sorted;
}

static void print_with_total(json_t *rows)
{
    static const struct column columns[] = {
        {"KIND", "kind"},
        {"ID", "id"},
        {"SNAPSHOTS", "snapshots"},
        {"STORED", "stored_bytes", .is_size = true},
        {"DISK", "disk_used_bytes", .is_size = true},
        {"NAME", "name"},
        {0},
    };
    json_t *total = new_row("total", NULL, NULL);
    const json_t *row;
    size_t index;

    json_array_foreach (rows, index, row)
        for (const char *const *member = TEXTS("snapshots", "stored_bytes"); *member; member++)
            add_to_member(total, *member, json_get_integer(row, *member));
    json_array_append_new(rows, total);
    table_print(columns, rows, false);
}

int command_df(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth df [OPTIONS]",
        "Shows what takes up space, largest first. STORED is what snapshots have added to object\n"
        "storage, and counts towards a quota. DISK is the size of the files in a running sandbox "
        "or\n"
        "a template. Disks share their unchanged blocks, so those sizes do not add up."};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};
    json_auto_t *rows = json_object();

    command_parse(invocation, &usage, options);
    TRY(add_sandboxes(rows, err));
    TRY(add_templates(rows, err));

    json_auto_t *sorted = sort_rows(rows);
    if (as_json)
        print_json(sorted);
    else
        print_with_total(sorted);
    return 0;
}
