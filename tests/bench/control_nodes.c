/*
 * Simulates nodes without VMs. Each publishes the events of a real node service, snapshot service
 * and gateway, at the same rates. As on a real node, those three communicate over the bus.
 *
 * Standard input lists their initial VMs and snapshots, one on each line:
 *     NODE vm SANDBOX SOURCE idle|busy
 *     NODE snapshot SNAPSHOT
 */
#include <string.h>
#include <sys/param.h>

#include "bus/bus.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "schemas/report_events.h"

#define MACHINE "simulated"
#define VCPUS 2048
#define MEMORY_MIB 1048576
#define HEARTBEAT_MS 1000
#define REPORT_GAP_MS_PER_SANDBOX 10
#define SURVEY_BEATS 5
#define SURVEY_NAMES_PER_BEAT 10
#define TEMPLATE_BEATS 16
/* About what restoring and priming a VM takes. */
#define REFILL_MS 350
#define REPLY_TIMEOUT SECONDS(60)

struct sandbox {
    struct activation activation;
    struct id id, vm_id, source;
    struct shape shape;
};

struct node {
    struct id id;
    struct map sandboxes, snapshots;
    /* The warm VMs. Only the first kind that the pool service asks for is simulated. */
    struct stock *stock;
    int64_t starting_count;
    int64_t report_due_at, report_earliest_at;
    struct condition report_brought_forward;
};

static struct map nodes;
/* The last template.imported of each name that a real node has published. */
static struct map templates;
static struct id instance_id;

static void publish(const struct node *node, enum event_kind kind, const char *id,
                    struct trace_context trace, struct message body)
{
    bus_publish((struct publication){kind, id, trace, body, node->id.text});
}

static struct sandbox *sandbox_add(struct node *node, const char *id, const char *source)
{
    struct sandbox *sandbox = NEW(struct sandbox);

    *sandbox = (struct sandbox){{sandbox->id.text, 1, 1, sandbox->vm_id.text},
                                id_copy(id),
                                id_new("vm_"),
                                id_copy(source),
                                {1, 512}};
    free(map_put(&node->sandboxes, id, sandbox));
    return sandbox;
}

static void report(const struct node *node)
{
    AUTO_LIST struct list activations = {0};
    const struct sandbox *sandbox;
    struct shape used = {0};

    MAP_EACH (&node->sandboxes, sandbox) {
        list_add(&activations, &sandbox->activation);
        used.vcpu += sandbox->shape.vcpu;
        used.memory_mib += sandbox->shape.memory_mib;
    }
    publish(node, NODE_REPORTED, node->id.text, (struct trace_context){0},
            MESSAGE(node_report, instance_id.text, "127.0.0.1:1", "qemu", "emulated", "simulated",
                    VCPUS, MEMORY_MIB, list_array(&activations),
                    (const struct stock *[]){node->stock, NULL}, TEXTS(MACHINE), used.vcpu,
                    used.memory_mib));
}

static void report_loop(void *argument)
{
    struct node *node = argument;

    for (;;) {
        report(node);
        node->report_due_at = deadline_in(HEARTBEAT_MS);
        node->report_earliest_at =
            deadline_in((int64_t)node->sandboxes.count * REPORT_GAP_MS_PER_SANDBOX);
        while (now_ms() < node->report_due_at)
            condition_wait(&node->report_brought_forward, node->report_due_at);
    }
}

static void survey(const struct node *node, bool lists_all)
{
    AUTO_LIST struct list in_use = {0};
    AUTO_LIST struct list names = {0};
    AUTO(map_done) struct map sources = {0};
    struct sandbox *sandbox;

    MAP_EACH (&node->sandboxes, sandbox)
        if (!map_put(&sources, sandbox->source.text, sandbox))
            list_add(&in_use, sandbox->source.text);
    for (size_t i = 0; lists_all && i < node->snapshots.count; i++)
        list_add(&names, node->snapshots.entries[i].key);
    publish(node, STORE_SURVEYED, id_new("survey-").text, (struct trace_context){0},
            MESSAGE(store_survey, "127.0.0.1:1", list_array(&in_use), list_array(&names)));
}

/* Publishes a node's periodic events. A random offset keeps the nodes from doing so together. */
static void heartbeat_loop(void *argument)
{
    struct node *node = argument;
    size_t phase = arc4random_uniform(1000);
    const struct bus_event *release;

    fiber_sleep(arc4random_uniform(HEARTBEAT_MS));
    fiber_spawn(report_loop, node);
    survey(node, false);
    for (size_t beat = phase;; beat++, fiber_sleep(HEARTBEAT_MS)) {
        publish(node, LEASE_WANTED, node->id.text, (struct trace_context){0},
                MESSAGE(lease_request, instance_id.text, node->id.text, boot_ms()));
        if (beat % TEMPLATE_BEATS == 0)
            MAP_EACH (&templates, release)
                publish(node, TEMPLATE_IMPORTED, release->subject_id.text,
                        (struct trace_context){0}, MESSAGE_OF(template_release, release->body));
        if (beat % SURVEY_BEATS == 0)
            survey(node, false);
        if (beat % MAX(node->snapshots.count / SURVEY_NAMES_PER_BEAT, SURVEY_BEATS) == 1)
            survey(node, true);
    }
}

static int stage(const struct node *node, const char *vm_id, const char *source,
                 struct trace_context trace, struct error *err)
{
    struct publication wanted = {SNAPSHOT_WANTED, vm_id, trace, MESSAGE(staging, vm_id, source),
                                 node->id.text};

    return bus_publish_until(wanted, SNAPSHOT_STAGED, deadline_in(REPLY_TIMEOUT), NULL, err);
}

static void make_warm_vm(void *argument)
{
    struct node *node = argument;
    struct error err;

    if (stage(node, id_new("vm_").text, node->stock->source, (struct trace_context){0}, &err) < 0)
        die("%s", err.message);
    fiber_sleep(REFILL_MS);
    node->starting_count--;
    node->stock->count++;
    node->report_due_at = MIN(node->report_due_at, node->report_earliest_at);
    condition_broadcast(&node->report_brought_forward);
}

static void resize_pool(struct node *node, const struct pool_plan *plan)
{
    if (!*plan->stocks)
        return;
    if (!node->stock) {
        node->stock = record_copy(MESSAGE_OF(stock, *plan->stocks));
        node->stock->count = 0;
    }
    for (; node->stock->count + node->starting_count < (*plan->stocks)->count;
         node->starting_count++)
        fiber_spawn(make_warm_vm, node);
}

static int await_network(const struct node *node, struct vm_claim claim, struct trace_context trace,
                         struct error *err)
{
    struct publication claimed = {VM_CLAIMED, claim.vm_id, trace, MESSAGE_OF(vm_claim, &claim),
                                  node->id.text};

    return bus_publish_until(claimed, NETWORK_READY, deadline_in(REPLY_TIMEOUT), NULL, err);
}

static int start_sandbox(struct node *node, const struct sandbox_spec *spec,
                         struct trace_context trace, struct error *err)
{
    struct sandbox *sandbox = sandbox_add(node, spec->sandbox_id, spec->source);
    struct id vm_id = sandbox->vm_id;
    bool warm =
        node->stock && node->stock->count > 0 && text_equal(node->stock->source, spec->source);

    sandbox->shape = *spec->shape;
    sandbox->activation.generation = spec->generation;
    sandbox->activation.revision = spec->revision;
    if (warm)
        node->stock->count--;
    else
        TRY(stage(node, vm_id.text, spec->source, trace, err));
    return await_network(node, (struct vm_claim){vm_id.text, spec, warm}, trace, err);
}

static int capture(struct node *node, const struct sandbox_spec *spec, struct trace_context trace,
                   struct error *err)
{
    struct publication captured = {SNAPSHOT_CAPTURED, spec->snapshot_id, trace,
                                   MESSAGE(capture, spec->snapshot_id, .org_id = spec->org_id),
                                   node->id.text};

    map_put(&node->snapshots, spec->snapshot_id, node);
    return bus_publish_until(captured, SNAPSHOT_DURABLE, deadline_in(REPLY_TIMEOUT), NULL, err);
}

static int change_sandbox(struct node *node, const struct sandbox_spec *spec,
                          struct trace_context trace, struct error *err)
{
    struct sandbox *sandbox = map_get(&node->sandboxes, spec->sandbox_id);
    struct id vm_id = sandbox->vm_id;

    sandbox->activation.revision = spec->revision;
    if (spec->snapshot_id) {
        sandbox->source = id_copy(spec->snapshot_id);
        TRY(capture(node, spec, trace, err));
    }
    if (sandbox_state_has_vm(spec->desired))
        return await_network(node, (struct vm_claim){vm_id.text, spec, .repeated = true}, trace,
                             err);
    free(map_remove(&node->sandboxes, spec->sandbox_id));
    publish(node, VM_RELEASED, vm_id.text, trace,
            MESSAGE(vm_release, vm_id.text, spec->sandbox_id));
    return 0;
}

/* Applies a spec and reports. A repeated spec is reported as done, even while in progress. */
static int handle_spec(struct node *node, const struct bus_event *event, struct error *err)
{
    const struct sandbox_spec *spec = event->body;
    const struct sandbox *known = map_get(&node->sandboxes, spec->sandbox_id);
    bool is_new = !known || known->activation.revision < spec->revision;
    struct trace_context trace = event_trace_context(event);
    struct message report =
        MESSAGE(sandbox_report, spec->sandbox_id, spec->revision, spec->generation, spec->desired,
                "qemu", "emulated", .snapshot_id = spec->snapshot_id, .machine = MACHINE);
    enum event_kind kind;

    if (is_new && event->kind == SANDBOX_PLACED)
        TRY(start_sandbox(node, spec, trace, err));
    else if (is_new && known)
        TRY(change_sandbox(node, spec, trace, err));
    if (report_event_for_state(spec->desired, &kind))
        publish(node, kind, spec->sandbox_id, trace, report);
    return 0;
}

static int handle_event(struct bus_event *event, struct error *err)
{
    struct node *node = map_get(&nodes, event->scope.text);
    const char *id = event->subject_id.text;
    struct trace_context trace = event_trace_context(event);
    const struct vm_claim *claim = RECORD_AS(vm_claim, event->body);

    if (!node)
        return 0;
    switch (event->kind) {
    case SANDBOX_PLACED:
    case SANDBOX_CHANGED:
        return handle_spec(node, event, err);
    case POOL_RESIZED:
        resize_pool(node, event->body);
        return 0;
    case VM_CLAIMED:
        publish(node, NETWORK_READY, id, trace,
                MESSAGE(network_state, id, claim->spec->sandbox_id, claim->spec->revision));
        return 0;
    case SNAPSHOT_WANTED:
        publish(node, SNAPSHOT_STAGED, id, trace, MESSAGE_OF(staging, event->body));
        return 0;
    case SNAPSHOT_CAPTURED:
        publish(node, SNAPSHOT_SEALED, id, trace, MESSAGE_OF(capture, event->body));
        publish(node, SNAPSHOT_DURABLE, id, trace, MESSAGE_OF(capture, event->body));
        return 0;
    default:
        return 0;
    }
}

static int handle_template(struct bus_event *event, struct error *err UNUSED)
{
    if (map_get(&nodes, event->scope.text))
        return 0;

    AUTO_EVENT struct bus_event *older =
        map_put(&templates, event->subject_id.text, event_ref(event));
    return 0;
}

static void start(void *argument UNUSED)
{
    static const struct bus_handler handlers[] = {
        {SANDBOX_PLACED, handle_event},  {SANDBOX_CHANGED, handle_event},
        {POOL_RESIZED, handle_event},    {VM_CLAIMED, handle_event},
        {SNAPSHOT_WANTED, handle_event}, {SNAPSHOT_CAPTURED, handle_event},
        {LEASE_GRANTED, handle_event},   {TEMPLATE_IMPORTED, handle_template},
        {STORE_JUDGED, handle_event},    {0},
    };
    struct node *node;

    bus_open(ANY_SCOPE);
    bus_handle(handlers);
    MAP_EACH (&nodes, node)
        fiber_spawn(heartbeat_loop, node);
}

static void read_initial_state(void)
{
    for (char line[512], *rest; (rest = fgets(line, sizeof(line), stdin));) {
        const char *words[5];

        for (size_t i = 0; i < COUNT(words); i++)
            words[i] = strsep(&rest, " \n") ?: "";

        struct node *node = map_get(&nodes, words[0]);
        if (!node)
            die("there is no node %s", words[0]);
        if (text_equal(words[1], "vm"))
            sandbox_add(node, words[2], words[3])->activation.busy = text_equal(words[4], "busy");
        else
            map_put(&node->snapshots, words[2], node);
    }
}

int main(int argc, char **argv)
{
    const struct usage usage = {"control-nodes [OPTIONS] NODE...", "Simulates nodes.", 1,
                                INT32_MAX};

    for (const char *const *name = settings_parse(PROGRAM_POOL, &usage, NULL, argc, argv); *name;
         name++) {
        struct node *node = NEW(struct node);

        node->id = id_copy(*name);
        map_put(&nodes, *name, node);
    }
    instance_id = id_new("run_");
    read_initial_state();
    fiber_spawn(start, NULL);
    loop_run();
}
