#include "services/scheduler/placement/shortlist.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/map.h"
#include "lib/text.h"

#define SHORTLIST_LENGTH 4
#define NODE_TIMEOUT SECONDS(10)

/* A node's score is the sum of those that apply to it. */
enum { HAS_WARM_VM = 1, HAS_SNAPSHOT = 2, MAX_SCORE = HAS_WARM_VM + HAS_SNAPSHOT };

struct node {
    struct bus_event *report, *survey;
    int64_t seen_at;
    int score; /* for the shortlist that is being made */
};

static struct map nodes;

int shortlist_handle_report(struct bus_event *event, struct error *err UNUSED)
{
    struct node *node = map_get(&nodes, event->scope.text);

    if (!node) {
        node = NEW(struct node);
        map_put(&nodes, event->scope.text, node);
    }

    struct bus_event **latest = event->kind == NODE_REPORTED ? &node->report : &node->survey;
    release_event(latest);
    *latest = event_ref(event);
    node->seen_at = now_ms();
    return 0;
}

static bool has_warm_vm(const struct node *node, const char *source, const struct shape *shape)
{
    if (!node->report)
        return false;

    const struct node_report *report = node->report->body;
    for (const struct stock *const *warm = report->warm; *warm; warm++)
        if ((*warm)->count > 0 && text_equal((*warm)->source, source) &&
            memcmp((*warm)->shape, shape, sizeof(*shape)) == 0)
            return true;
    return false;
}

static bool has_snapshot(const struct node *node, const char *source)
{
    return node->survey &&
           text_is_one_of(source, ((const struct store_survey *)node->survey->body)->held);
}

/* Also forgets the nodes that have gone silent. */
static void score_nodes(const char *source, bool is_template, const struct shape *shape)
{
    int64_t oldest = now_ms() - NODE_TIMEOUT;

    for (size_t i = nodes.count; i-- > 0;) {
        struct node *node = nodes.entries[i].content;

        if (node->seen_at < oldest) {
            release_event(&node->report);
            release_event(&node->survey);
            free(map_remove(&nodes, nodes.entries[i].key));
            continue;
        }
        node->score = has_warm_vm(node, source, shape) ? HAS_WARM_VM : 0;
        if (!is_template && has_snapshot(node, source))
            node->score += HAS_SNAPSHOT;
    }
}

char *shortlist_make(const char *source, bool is_template, const struct shape *shape)
{
    static size_t next_index;
    size_t first = next_index, wanted = SHORTLIST_LENGTH;
    struct buffer ids = {0};

    score_nodes(source, is_template, shape);
    for (int score = MAX_SCORE; score >= 0; score--) {
        for (size_t i = first; i < first + nodes.count && wanted > 0; i++) {
            const struct map_entry *entry = &nodes.entries[i % nodes.count];

            if (((const struct node *)entry->content)->score != score)
                continue;
            buffer_printf(&ids, "%s%s", ids.length ? " " : "", entry->key);
            next_index = i % nodes.count + 1;
            wanted--;
        }
    }
    return buffer_take_text(&ids);
}
