#include "services/scheduler/placement/shortlist.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/map.h"

#define LENGTH 4
#define FORGOTTEN_AFTER SECONDS(10)

enum merit { HAS_WARM_VM = 1, HAS_SNAPSHOT = 2 };

struct node {
    struct bus_event *report, *survey;
    int64_t heard_at;
    int merit; /* for the list that is being made */
};

static struct map nodes;

int shortlist_hear(struct bus_event *event, struct error *err UNUSED)
{
    struct node *node = map_get(&nodes, event->scope.text);

    if (!node)
        map_put(&nodes, event->scope.text, node = NEW(struct node));

    struct bus_event **latest = event->kind == NODE_REPORTED ? &node->report : &node->survey;
    release_event(latest);
    *latest = event_ref(event);
    node->heard_at = now_ms();
    return 0;
}

static bool has_warm_vm(const struct node *node, const char *source, const struct shape *shape)
{
    const struct node_report *report = node->report ? node->report->body : NULL;

    for (const struct stock *const *stock = report ? report->warm : NULL; stock && *stock; stock++)
        if ((*stock)->count > 0 && text_equal((*stock)->source, source) &&
            memcmp((*stock)->shape, shape, sizeof(*shape)) == 0)
            return true;
    return false;
}

static bool has_snapshot(const struct node *node, const char *source)
{
    return node->survey &&
           text_is_one_of(source, ((const struct store_survey *)node->survey->body)->held);
}

static void judge_all(const struct snapshot *source, const struct shape *shape)
{
    int64_t oldest = now_ms() - FORGOTTEN_AFTER;
    bool is_taken = snapshot_is_taken(source);

    for (size_t i = nodes.count; i-- > 0;) {
        struct node *node = nodes.entries[i].content;

        node->merit = (has_warm_vm(node, source->id.text, shape) ? HAS_WARM_VM : 0) |
                      (is_taken && has_snapshot(node, source->id.text) ? HAS_SNAPSHOT : 0);
        if (node->heard_at >= oldest)
            continue;
        release_event(&node->report);
        release_event(&node->survey);
        free(map_remove(&nodes, nodes.entries[i].key));
    }
}

char *shortlist_make(const struct snapshot *source, const struct shape *shape)
{
    static size_t next_turn;
    size_t first = next_turn, wanted = LENGTH;
    struct buffer ids = {0};

    judge_all(source, shape);
    for (int merit = HAS_SNAPSHOT | HAS_WARM_VM; merit >= 0; merit--) {
        for (size_t i = first; i < first + nodes.count && wanted > 0; i++) {
            const struct map_entry *entry = &nodes.entries[i % nodes.count];

            if (((const struct node *)entry->content)->merit != merit)
                continue;
            buffer_printf(&ids, "%s%s", ids.length ? " " : "", entry->key);
            next_turn = i % nodes.count + 1;
            wanted--;
        }
    }
    return buffer_take_text(&ids);
}
