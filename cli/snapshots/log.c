/* `berth log`: draws the tree of checkpoints and forks. */
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/map.h"

/*
 * Adds two arrays to each snapshot: its `children`, oldest first, and the sandboxes whose `latest`
 * snapshot it is. Snapshots without a parent go into `roots`.
 */
static void build_trees(const json_t *snapshots, const json_t *sandboxes, json_t *roots)
{
    AUTO(map_done) struct map by_id = {0};

    for (size_t i = json_array_size(snapshots); i-- > 0;) {
        json_t *snapshot = json_array_get(snapshots, i);
        const json_t *parent = map_get(&by_id, json_get_text(snapshot, "parent_id") ?: "");

        if (!snapshot_is_ready(snapshot))
            continue;
        json_object_update_new(snapshot, json_pack("{s:[],s:[]}", "children", "latest"));
        json_array_append(parent ? json_object_get(parent, "children") : roots, snapshot);
        map_put(&by_id, json_get_text(snapshot, "id"), snapshot);
    }
    for (size_t i = json_array_size(sandboxes); i-- > 0;) {
        json_t *sandbox = json_array_get(sandboxes, i);
        const json_t *latest = map_get(&by_id, json_get_text(sandbox, "latest_snapshot_id") ?: "");

        json_array_append(json_object_get(latest, "latest"), sandbox);
    }
}

static bool tree_has_sandbox(const json_t *snapshot, const char *sandbox_id)
{
    bool found = text_equal(json_get_text(snapshot, "sandbox_id"), sandbox_id);
    const json_t *item;
    size_t index;

    json_array_foreach (json_object_get(snapshot, "latest"), index, item)
        found = found || text_equal(json_get_text(item, "id"), sandbox_id);
    json_array_foreach (json_object_get(snapshot, "children"), index, item)
        found = found || tree_has_sandbox(item, sandbox_id);
    return found;
}

static void draw_snapshot(const json_t *snapshot, const char *margin, bool has_children)
{
    const char *label = json_get_text(snapshot, "label");
    AUTO_FREE char *safe_label = text_printable(label ?: "");
    const json_t *sandbox;
    size_t index;

    printf("%s* %s  %.19sZ  %s%s%s\n", margin, json_get_text(snapshot, "id"),
           json_get_text(snapshot, "created_at"), json_get_text(snapshot, "origin"),
           label ? "  " : "", safe_label);
    json_array_foreach (json_object_get(snapshot, "latest"), index, sandbox) {
        const char *name = json_get_text(sandbox, "name");
        AUTO_FREE char *safe_name = text_printable(name ?: "");

        printf("%s%c -> %s  %s%s%s\n", margin, has_children ? '|' : ' ',
               json_get_text(sandbox, "id"), json_get_text(sandbox, "state"), name ? "  " : "",
               safe_name);
    }
}

/*
 * The newest child continues in its parent's column, so that a chain does not drift to the right.
 */
static void draw_tree(const json_t *snapshot, const char *margin)
{
    AUTO_FREE char *child_margin = xasprintf("%s| ", margin);

    while (snapshot) {
        const json_t *children = json_object_get(snapshot, "children");
        size_t count = json_array_size(children);

        draw_snapshot(snapshot, margin, count > 0);
        for (size_t i = 0; i + 1 < count; i++) {
            printf("%s|\\\n", margin);
            draw_tree(json_array_get(children, i), child_margin);
        }
        snapshot = count ? json_array_get(children, count - 1) : NULL;
    }
}

/*
 * Appends all descendants to `roots`, each after its parent, and returns that array. A long chain
 * would nest too deeply for many JSON parsers.
 */
static const json_t *flatten(json_t *roots)
{
    for (size_t i = 0; i < json_array_size(roots); i++) {
        json_t *snapshot = json_array_get(roots, i);

        json_array_extend(roots, json_object_get(snapshot, "children"));
        json_object_del(snapshot, "children");
    }
    return roots;
}

int command_log(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth log [OPTIONS] [SANDBOX]",
        "Shows the tree of checkpoints and forks, oldest first. An arrow marks the snapshot that\n"
        "a sandbox last took or was rolled back to.",
        .max_operands = 1};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *snapshots = NULL;
    json_auto_t *sandboxes = NULL;
    json_auto_t *roots = json_array();
    const json_t *root;
    size_t index;
    struct id id;

    if (operands[0])
        TRY(sandbox_resolve(operands[0], &id, err));
    TRY(client_list("/snapshots", &snapshots, err));
    TRY(client_list("/sandboxes", &sandboxes, err));
    build_trees(snapshots, sandboxes, roots);
    for (size_t i = json_array_size(roots); operands[0] && i-- > 0;)
        if (!tree_has_sandbox(json_array_get(roots, i), id.text))
            json_array_remove(roots, i);
    if (as_json) {
        print_json(flatten(roots));
        return 0;
    }
    json_array_foreach (roots, index, root) {
        if (index > 0)
            putchar('\n');
        draw_tree(root, "");
    }
    if (json_array_size(roots) == 0)
        fputs("There are no snapshots yet; berth checkpoint takes one.\n", stderr);
    return 0;
}
