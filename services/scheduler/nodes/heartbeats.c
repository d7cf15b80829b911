#include "services/scheduler/nodes/heartbeats.h"

#include <sys/param.h>

#include "bus/actor.h"
#include "common/shape.h"
#include "db/nodes.h"
#include "services/scheduler/lifecycle/operations.h"

/* A node is reconciled less often in a larger cluster, so that the work per second is bounded. */
#define RECONCILE_MS_PER_SANDBOX 100
#define RECONCILE_MS_PER_NODE 25
#define MAX_RECONCILE_INTERVAL SECONDS(20)
#define ACTOR_IDLE_TIMEOUT MINUTES(1)

/* The state of a node's actor. */
struct node {
    struct id instance_id;
    int64_t next_reconcile_at;
    struct map busy; /* the sandboxes that are recorded as busy until then */
};

static char *warm_vms_as_json(const struct node_report *report)
{
    json_auto_t *counts = json_object();

    for (const struct stock *const *warm = report->warm; *warm; warm++)
        if ((*warm)->count > 0)
            json_object_set_new(counts, vm_kind_of((*warm)->source, (*warm)->shape).text,
                                json_integer((*warm)->count));
    return json_serialize(counts);
}

static char *machines_as_json(const struct node_report *report)
{
    json_auto_t *machines = json_array();

    for (size_t i = 0; i < array_length(report->machines); i++)
        json_array_append_new(machines, json_text(report->machines[i]));
    return json_serialize(machines);
}

/* Returns the reason and message of each sandbox that is running, but is not ready. */
static char *waits_as_json(const struct node_report *report)
{
    json_auto_t *waits = json_object();

    for (const struct activation *const *vm = report->sandboxes; *vm; vm++)
        if ((*vm)->storage_wait || (*vm)->disk_hold)
            json_object_set_new(
                waits, (*vm)->sandbox_id,
                json_pack("{s:s,s:o}", "reason",
                          (*vm)->storage_wait ? "waiting_for_storage" : "out_of_space", "message",
                          json_text((*vm)->storage_wait ?: (*vm)->disk_hold)));
    return json_serialize(waits);
}

/* `*is_newest` is false if a later report has been recorded already. */
static int record_node(const struct bus_event *event, bool *is_newest, struct error *err)
{
    const struct node_report *report = event->body;
    AUTO_FREE char *warm = warm_vms_as_json(report);
    AUTO_FREE char *machines = machines_as_json(report);
    AUTO_FREE char *waits = waits_as_json(report);
    struct node_heartbeat heartbeat = {
        .node_id = event->scope.text,
        .report = report,
        .time_us = event->envelope->time_us,
        .machines = machines,
        .warm = warm,
        .disk_holds = waits,
    };

    return db_node_record_heartbeat(&heartbeat, is_newest, err);
}

/*
 * The report may be stale, so no sandbox's state is concluded from it. If a VM is missing or out of
 * date, its spec is sent again, and the node answers with what really happened. A VM that
 * belongs to no sandbox on the node is revoked, which is safe since no generation is used twice.
 */
static int reconcile(const struct bus_event *event, struct error *err)
{
    const struct node_report *report = event->body;
    AUTO(map_done) struct map unexpected = {0};
    AUTO_ROWS struct sandbox_on_node *sandboxes = NULL;
    const struct activation *vm;

    TRY(db_sandbox_list_on_node(event->scope.text, &sandboxes, err));
    for (size_t i = 0; report->sandboxes[i]; i++)
        map_put(&unexpected, report->sandboxes[i]->sandbox_id, (void *)report->sandboxes[i]);
    for (size_t i = 0; i < db_row_count(sandboxes); i++) {
        const struct sandbox_on_node *sandbox = &sandboxes[i];

        vm = map_remove(&unexpected, sandbox->id);
        if (vm && vm->generation == sandbox->generation && vm->revision >= sandbox->revision)
            continue;
        /* Any other sandbox has an unfinished operation, which is sent again each second. */
        if (sandbox->is_in_desired_state)
            TRY(operations_resend(sandbox->id, err));
    }
    MAP_EACH (&unexpected, vm)
        bus_publish((struct publication){
            .kind = SANDBOX_REVOKED,
            .id = vm->sandbox_id,
            .trace = event_trace_context(event),
            .body = MESSAGE_OF(activation, vm),
            .scope = event->scope.text,
        });
    return 0;
}

/* A guest counts as busy until the next reconciliation, so that its row is written only once. */
static int record_busy_guests(struct node *node, const struct node_report *report,
                              struct error *err)
{
    AUTO_LIST struct list ids = {0};
    AUTO_ROWS struct id_value_row *marked = NULL;

    for (const struct activation *const *vm = report->sandboxes; *vm; vm++)
        if ((*vm)->busy && !map_get(&node->busy, (*vm)->sandbox_id))
            list_add(&ids, (*vm)->sandbox_id);
    if (ids.count == 0)
        return 0;
    TRY(db_sandbox_mark_busy(list_array(&ids), MAX(node->next_reconcile_at - now_ms(), 0), &marked,
                             err));
    for (size_t i = 0; i < db_row_count(marked); i++)
        map_put(&node->busy, marked[i].id, node);
    return 0;
}

static int64_t reconcile_interval_ms(size_t sandboxes, size_t nodes)
{
    uint32_t longest = MIN(sandboxes * RECONCILE_MS_PER_SANDBOX + nodes * RECONCILE_MS_PER_NODE,
                           MAX_RECONCILE_INTERVAL);

    /* The jitter keeps nodes that first reported together from always being reconciled together. */
    return longest - arc4random_uniform(longest / 2);
}

static int process_report(struct actor *actor, const struct bus_event *event, struct error *err)
{
    struct node *node = actor->state;
    const struct node_report *report = event->body;
    bool is_newest;

    TRY(record_node(event, &is_newest, err));
    if (!is_newest)
        return 0;
    if (now_ms() < node->next_reconcile_at &&
        text_equal(node->instance_id.text, report->incarnation))
        return record_busy_guests(node, report, err);

    node->instance_id = id_copy(report->incarnation);
    node->next_reconcile_at = deadline_in(
        reconcile_interval_ms(array_length(report->sandboxes), actor->type->actors.count));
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
    actor_set_timer(actor, deadline_in(ACTOR_IDLE_TIMEOUT));
    /* If the database has fallen behind, only the newest report in the mailbox is recorded. */
    return actor->mailbox.count > 0 ? 0 : process_report(actor, event, err);
}

static void finish(void *state)
{
    map_done(&((struct node *)state)->busy);
}

int heartbeats_handle_report(struct bus_event *event, struct error *err UNUSED)
{
    static struct actor_type nodes = {sizeof(struct node), receive, finish};

    actor_post(actor_get(&nodes, event->scope.text), event);
    return 0;
}
