#include "services/scheduler/nodes/heartbeats.h"

#include <sys/param.h>

#include "bus/actor.h"
#include "common/shape.h"
#include "db/expressions.h"
#include "lib/alloc.h"
#include "lib/map.h"
#include "lib/postgres/query.h"
#include "services/scheduler/lifecycle/transitions.h"

#define PACE_MS 50
/* A round is longer the more there is to reconcile, so that the work in each second is bounded. */
#define ROUND_MS_PER_SANDBOX 100
#define ROUND_MS_PER_NODE 25
#define MAX_ROUND SECONDS(20)
#define FORGOTTEN_AFTER MINUTES(1)

/* Its inventory is reconciled as a round begins. */
struct node {
    struct id incarnation;
    int64_t round_ends_at;
    struct map busy; /* the sandboxes that are recorded as busy to the end of the round */
};

/* Where only the time and the warm VMs are new. A row that is locked is left to the caller. */
static int record_routine(const struct bus_event *event, const char *machines, const char *warm,
                          const char *holds, struct error *err)
{
    const struct node_report *report = event->body;

    return untyped_gather(
        NULL, err, PACE_MS,
        "WITH routine AS MATERIALIZED (SELECT told.*"
        "  FROM unnest($1::text[], $2::text[], $3::jsonb[], $4::jsonb[], $5::bigint[], $6::text[],"
        "      $7::jsonb[])"
        "    WITH ORDINALITY told (node_id, incarnation, machines, warm, time_us, no_space, holds,"
        "      place),"
        "  LATERAL (SELECT FROM nodes WHERE id = node_id AND reported_us <= time_us"
        "    AND incarnation = told.incarnation AND machines = told.machines"
        "    AND no_space = told.no_space AND disk_holds = holds"
        "    FOR NO KEY UPDATE SKIP LOCKED) n)"
        " UPDATE nodes SET warm = routine.warm, reported_us = time_us, seen_at = now()"
        " FROM routine, " UNHURRIED " WHERE id = ANY ($1) AND id = node_id RETURNING place",
        event->scope.text, report->incarnation, machines, warm, DECIMAL(event->envelope->time_us),
        report->no_space ?: "", holds);
}

/* Returns whether the report is news: not overtaken, nor from a clock that was just set back. */
static int record_node(const struct bus_event *event, struct error *err)
{
    const struct node_report *report = event->body;
    json_auto_t *warm = json_object();
    json_auto_t *machines = json_array();
    json_auto_t *holds = json_object();

    for (const struct stock *const *stock = report->warm; *stock; stock++)
        if ((*stock)->count > 0)
            json_object_set_new(warm, vm_kind_of((*stock)->source, (*stock)->shape).text,
                                json_integer((*stock)->count));
    for (const char *const *name = report->machines; name && *name; name++)
        json_array_append_new(machines, json_text(*name));
    for (const struct activation *const *each = report->sandboxes; *each; each++)
        if ((*each)->disk_hold)
            json_object_set_new(holds, (*each)->sandbox_id, json_text((*each)->disk_hold));

    /* A heartbeat is not worth a flush, during which the row would hold placements up. */
    AUTO_FREE char *warm_text = json_serialize(warm);
    AUTO_FREE char *machines_text = json_serialize(machines);
    AUTO_FREE char *holds_text = json_serialize(holds);
    int is_routine = record_routine(event, machines_text, warm_text, holds_text, err);
    if (is_routine)
        return is_routine;
    return untyped_query(
        NULL, NULL, err,
        "INSERT INTO nodes AS n (id, incarnation, data_address, runtime, accelerator, vcpu,"
        "  memory_mib, warm, runtime_reason, machines, reported_us, no_space, disk_holds)"
        " SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13"
        "  FROM " UNHURRIED
        " ON CONFLICT (id) DO UPDATE SET incarnation = $2, data_address = $3, runtime = $4,"
        "  accelerator = $5, vcpu = $6, memory_mib = $7, warm = $8, runtime_reason = $9,"
        "  machines = $10, reported_us = $11, no_space = $12, disk_holds = $13, seen_at = now()"
        " WHERE n.reported_us <= $11 OR n.seen_at < now() - interval '5 seconds'",
        event->scope.text, report->incarnation, report->data_address, report->runtime,
        report->accelerator, DECIMAL(report->vcpu), DECIMAL(report->memory_mib), warm_text,
        report->runtime_reason, machines_text, DECIMAL(event->envelope->time_us),
        report->no_space ?: "", holds_text);
}

/*
 * An inventory may be stale, so nothing is concluded from it. A sandbox that is missing, or held in
 * another generation or an older revision, is told to the node again, which knows; and a generation
 * is never given out twice, so revoking is safe.
 */
static int reconcile(const struct bus_event *event, struct error *err)
{
    const struct node_report *report = event->body;
    AUTO(map_done) struct map unexplained = {0};
    AUTO_RESULT PGresult *rows = NULL;
    const struct activation *held;
    int count;

    TRY(count =
            untyped_query(NULL, &rows, err,
                          "SELECT id, generation, revision, state = desired settled FROM sandboxes"
                          " WHERE node_id = $1",
                          event->scope.text));
    for (const struct activation *const *activation = report->sandboxes; *activation; activation++)
        map_put(&unexplained, (*activation)->sandbox_id, (void *)*activation);
    for (int row = 0; row < count; row++) {
        const char *id = untyped_text(rows, row, "id");

        held = map_remove(&unexplained, id);
        if (held && held->generation == untyped_integer(rows, row, "generation") &&
            held->revision >= untyped_integer(rows, row, "revision"))
            continue;
        if (untyped_boolean(rows, row, "settled"))
            TRY(advance_sandbox(id, err));
    }
    MAP_EACH (&unexplained, held)
        bus_publish((struct publication){SANDBOX_REVOKED, held->sandbox_id,
                                         event_trace_context(event), MESSAGE_OF(activation, held),
                                         event->scope.text});
    return 0;
}

static int record_busy_guests(struct node *node, const struct node_report *report,
                              struct error *err)
{
    AUTO_BUFFER struct buffer ids = {0};
    AUTO_RESULT PGresult *rows = NULL;
    int count;

    for (const struct activation *const *held = report->sandboxes; *held; held++)
        if ((*held)->busy && !map_get(&node->busy, (*held)->sandbox_id))
            buffer_printf(&ids, "%s ", (*held)->sandbox_id);
    if (ids.length == 0)
        return 0;
    TRY(count = untyped_query(
            NULL, &rows, err,
            "UPDATE sandboxes SET busy_at = now() + $2::int * interval '1 ms' FROM " UNHURRIED
            " WHERE id = ANY (ARRAY(SELECT id FROM sandboxes"
            "  WHERE id = ANY (string_to_array($1, ' ')) FOR NO KEY UPDATE SKIP LOCKED))"
            " RETURNING id",
            ids.data, DECIMAL(MAX(node->round_ends_at - now_ms(), 0))));
    for (int row = 0; row < count; row++)
        map_put(&node->busy, untyped_text(rows, row, "id"), node);
    return 0;
}

static int64_t round_length_ms(size_t sandboxes, size_t nodes)
{
    uint32_t most = MIN(sandboxes * ROUND_MS_PER_SANDBOX + nodes * ROUND_MS_PER_NODE, MAX_ROUND);

    /* At random, or all the nodes that were first heard in one second would stay in step. */
    return most - arc4random_uniform(most / 2);
}

static int hear_report(struct actor *actor, const struct bus_event *event, struct error *err)
{
    struct node *node = actor->state;
    const struct node_report *report = event->body;
    int is_news = record_node(event, err);

    if (is_news <= 0)
        return is_news;
    if (now_ms() < node->round_ends_at && text_equal(node->incarnation.text, report->incarnation))
        return record_busy_guests(node, report, err);

    node->incarnation = id_copy(report->incarnation);
    node->round_ends_at =
        deadline_in(round_length_ms(array_length(report->sandboxes), actor->type->actors.count));
    map_done(&node->busy);
    TRY(record_busy_guests(node, report, err));
    return reconcile(event, err);
}

static int receive(struct actor *actor, struct bus_event *event, struct error *err)
{
    if (!event) {
        actor_exit_when_idle(actor);
        return 0;
    }
    actor_set_timer(actor, deadline_in(FORGOTTEN_AFTER));
    /* A database that has fallen behind is spared the reports that have been overtaken. */
    return actor->mailbox.count > 0 ? 0 : hear_report(actor, event, err);
}

static void finish(void *state)
{
    map_done(&((struct node *)state)->busy);
}

int nodes_hear_report(struct bus_event *event, struct error *err UNUSED)
{
    static struct actor_type nodes = {sizeof(struct node), receive, finish};

    actor_post(actor_get(&nodes, event->scope.text), event);
    return 0;
}
