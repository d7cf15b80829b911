/*
 * Runs seeded sequences of operations through the scheduler's pure lifecycle modules. The database
 * and two nodes are small models, and the bus loses, repeats and reorders events. VMs crash, their
 * operations fail, and nodes are lost. The checks are these:
 *
 * - A sandbox never has two VMs.
 * - An operation that fails leaves the sandbox as it was, unless its VM was lost.
 * - Nothing that the guest has written is lost, except by a rollback or with its node.
 * - A report of an old revision or generation changes nothing.
 * - Once events flow again every operation ends, and the record matches the nodes.
 */
#include <string.h>

#include "lib/text.h"
#include "services/scheduler/lifecycle/recovery_rules.h"
#include "services/scheduler/lifecycle/report_rules.h"
#include "services/scheduler/lifecycle/transitions.h"
#include "tests/unit/unit.h"

#define SEEDS 2000
#define STEPS 200
#define NODES 2
#define MAX_QUEUED 4
#define MAX_IN_TRANSIT 16
#define MAX_SNAPSHOTS (4 * STEPS)
/* The template is snapshot 0. */
#define NO_SNAPSHOT (-1)

#define CHECK(condition) check(condition, #condition, __LINE__)

struct command {
    int instance;
    int64_t revision, generation;
    enum sandbox_state desired;
    bool starts_vm, replaces;
    int source, capture;
};

/* A command to a node, or a report from it. */
struct transit {
    int node;
    bool is_command;
    struct command command;
    struct sandbox_report report;
};

struct model_node {
    int instance;
    enum sandbox_state vm; /* STATE_NONE if it has no VM */
    int64_t generation;
    int disk; /* the latest write that the VM's disk has */
    struct sandbox_report report;
};

static const char *const node_ids[NODES] = {"node-0", "node-1"};

static struct world {
    unsigned seed, random_state;
    bool has_faults;

    /* The database. */
    struct sandbox sandbox;
    struct {
        enum operation_kind kind;
        enum operation_cause cause;
    } queue[STEPS];
    size_t queued; /* behind the sandbox's own operation */
    int recoveries;
    struct {
        int disk;
        enum snapshot_type type;
        bool is_written;
    } snapshots[MAX_SNAPSHOTS];
    int snapshot_count;

    struct model_node nodes[NODES];
    struct transit bus[MAX_IN_TRANSIT];
    size_t in_transit;

    int writes;
    int expected_disk; /* the write that the next VM must have, or -1 if any will do */
} world;

/* How often the interesting cases came up, over all seeds. */
static struct {
    int stale_reports, failed_operations, boots_from_disk, requeues;
} seen;

static void check(bool holds, const char *condition, int line)
{
    if (!holds)
        print_error("seed %u, line %d: %s\n", world.seed, line, condition);
    assert_true(holds);
}

static unsigned random_below(size_t limit)
{
    return (unsigned)rand_r(&world.random_state) % limit;
}

static bool fault(unsigned one_in)
{
    return world.has_faults && random_below(one_in) == 0;
}

static struct snapshot snapshot_named(int index)
{
    return (struct snapshot){id_copy(DECIMAL(index)), world.snapshots[index].type};
}

static int index_of(const char *snapshot_id)
{
    return snapshot_id && *snapshot_id ? (int)strtol(snapshot_id, NULL, 10) : NO_SNAPSHOT;
}

static int new_snapshot(enum snapshot_type type)
{
    CHECK(world.snapshot_count < MAX_SNAPSHOTS);
    world.snapshots[world.snapshot_count].type = type;
    return world.snapshot_count++;
}

static void write_snapshot(int index, const struct model_node *node)
{
    world.snapshots[index].disk = node->disk;
    world.snapshots[index].is_written = true;
}

static void transmit(struct transit event)
{
    if (world.in_transit < MAX_IN_TRANSIT && !fault(5))
        world.bus[world.in_transit++] = event;
}

/* The scheduler. These functions stand in for those of its modules that use the database. */

static int node_of_sandbox(void)
{
    return text_equal(world.sandbox.node_id.text, node_ids[1]) ? 1 : 0;
}

static void send_command(void)
{
    struct sandbox_spec spec = sandbox_spec_for_node(&world.sandbox);
    struct command command = {
        .instance = world.nodes[node_of_sandbox()].instance,
        .revision = spec.revision,
        .generation = spec.generation,
        .desired = spec.desired,
        .starts_vm = sandbox_awaits_new_vm(&world.sandbox),
        .replaces = spec.replaces,
        .source = index_of(spec.source),
        .capture = index_of(spec.snapshot_id),
    };

    if (sandbox_is_on_node(&world.sandbox))
        transmit((struct transit){node_of_sandbox(), true, command});
}

static void load_operation(void)
{
    struct sandbox *sandbox = &world.sandbox;

    if (sandbox_operation_has_ended(sandbox))
        sandbox->operation = (struct operation){0};
    if (sandbox->operation.kind == OP_NONE && world.queued > 0) {
        sandbox->operation.kind = world.queue[0].kind;
        sandbox->operation.cause = world.queue[0].cause;
        sandbox->operation.state = OP_STATE_QUEUED;
        memmove(world.queue, world.queue + 1, --world.queued * sizeof(world.queue[0]));
    }
    sandbox->delete_is_queued = sandbox->operation.kind == OP_DELETE;
    for (size_t i = 0; i < world.queued; i++)
        sandbox->delete_is_queued |= world.queue[i].kind == OP_DELETE;
}

static void queue_operation(size_t position, enum operation_kind kind, enum operation_cause cause)
{
    memmove(world.queue + position + 1, world.queue + position,
            (world.queued++ - position) * sizeof(world.queue[0]));
    world.queue[position].kind = kind;
    world.queue[position].cause = cause;
}

static void start_vm(struct transition_decision *decision)
{
    struct sandbox *sandbox = &world.sandbox;

    if (decision->needs_named_snapshot) {
        int index = (int)random_below(world.snapshot_count);

        if (index == 0 || !world.snapshots[index].is_written) {
            sandbox_fail_operation(sandbox, "not_found", "no such snapshot");
            return;
        }
        decision->snapshot = snapshot_named(index);
    }
    if (!sandbox_is_on_node(sandbox) && fault(10)) {
        sandbox_fail_placement(sandbox, "capacity_unavailable", "every node is full");
        return;
    }
    if (!sandbox_is_on_node(sandbox))
        sandbox->node_id = id_copy(node_ids[random_below(NODES)]);
    sandbox_send_new_vm(sandbox, decision->interim, &decision->snapshot);
}

static void carry_out(struct transition_decision *decision)
{
    struct sandbox *sandbox = &world.sandbox;

    switch (decision->action) {
    case ACTION_WAIT:
        break;
    case ACTION_REFUSE:
        sandbox_fail_operation(sandbox, "conflict", "%s", decision->refusal);
        break;
    case ACTION_CANCEL:
        sandbox_cancel_operation(sandbox);
        break;
    case ACTION_SEND:
        sandbox_send_operation(sandbox, decision->interim, decision->goal, NULL);
        break;
    case ACTION_CAPTURE:
        decision->snapshot = snapshot_named(new_snapshot(decision->snapshot.type));
        sandbox_send_operation(sandbox, decision->interim, decision->goal, &decision->snapshot);
        break;
    case ACTION_START_VM:
        start_vm(decision);
        break;
    case ACTION_COMPLETE:
    case ACTION_REUSE_SNAPSHOT:
    case ACTION_CREATE_CHILDREN:
    case ACTION_AWAIT_CHILDREN:
        sandbox_complete_operation(sandbox, decision->goal);
        break;
    }
}

static void check_failure_changed_nothing(enum sandbox_state state, const struct snapshot *source)
{
    const struct sandbox *sandbox = &world.sandbox;

    if (sandbox->operation.state != OP_STATE_FAILED)
        return;
    seen.failed_operations++;
    CHECK(sandbox->state == (state == STATE_CREATING ? STATE_FAILED : state));
    CHECK(sandbox->desired == sandbox->state);
    CHECK(text_equal(sandbox->source.id.text, source->id.text));
}

static void advance(void)
{
    struct sandbox *sandbox = &world.sandbox;

    do {
        load_operation();

        struct transition_decision decision = transition_decide(sandbox);
        enum sandbox_state state = sandbox->state;
        struct snapshot source = sandbox->source;
        int64_t revision = sandbox->revision;

        carry_out(&decision);
        check_failure_changed_nothing(state, &source);
        if (sandbox->revision != revision)
            send_command();
    } while (sandbox_operation_has_ended(sandbox));
}

static void record_success(const struct sandbox_report *report)
{
    /* The model has no children, so a fork ends as soon as it has its snapshot. */
    if (report_apply_success(&world.sandbox, report) == FOLLOW_UP_CREATE_CHILDREN)
        sandbox_complete_operation(&world.sandbox, STATE_NONE);
}

static void record_loss(enum vm_end end)
{
    struct sandbox *sandbox = &world.sandbox;
    int capture = index_of(sandbox->operation.snapshot.id.text);
    struct recovery_facts facts = {
        .capture_is_durable = capture != NO_SNAPSHOT && world.snapshots[capture].is_written,
        .recent_recoveries = world.recoveries,
    };
    struct recovery_decision decision = recovery_decide(sandbox, end, &facts);
    enum sandbox_state state = sandbox->operation.prior_state;
    struct snapshot source = sandbox->source;

    if (decision.outcome == RECOVERY_COMPLETE_OPERATION) {
        record_success(&(struct sandbox_report){.state = sandbox->desired});
        return;
    }
    recovery_apply(sandbox, &(struct vm_loss){end, "runtime_failure", "a fault"}, &decision);
    if (decision.outcome == RECOVERY_NOT_STARTED)
        check_failure_changed_nothing(state, &source);
    if (decision.restarts) {
        seen.boots_from_disk += decision.from_disk;
        world.recoveries++;
        queue_operation(0, OP_RESTORE, CAUSE_RECOVERY);
    }
}

static void record_report(int node, const struct sandbox_report *report)
{
    struct sandbox *sandbox = &world.sandbox;
    enum report_meaning meaning = report_classify(sandbox, node_ids[node], report);
    struct snapshot source = sandbox->source;

    if (report->revision < sandbox->revision || report->generation < sandbox->generation) {
        seen.stale_reports++;
        CHECK(meaning == REPORT_IS_STALE);
    }
    if (meaning == REPORT_OPERATION_DONE) {
        record_success(report);
    } else if (meaning == REPORT_OPERATION_FAILED) {
        report_apply_failure(sandbox, report);
        check_failure_changed_nothing(sandbox->operation.prior_state, &source);
    } else if (meaning == REPORT_VM_LOST) {
        record_loss(vm_end_parse(report->vm_end));
    }
}

/* The nodes. */

static void publish_report(int index, enum sandbox_state state, bool is_failure)
{
    struct model_node *node = &world.nodes[index];

    node->report.state = state;
    node->report.generation = node->generation;
    node->report.error_code = is_failure ? "runtime_failure" : NULL;
    transmit((struct transit){index, .report = node->report});
}

static void run_new_vm(struct model_node *node, const struct command *command)
{
    CHECK(node->vm == STATE_NONE || command->replaces);
    CHECK(world.snapshots[command->source].is_written);
    node->vm = STATE_RUNNING;
    node->disk = world.snapshots[command->source].disk;

    /* A command that a delete has overtaken may start a VM that nobody will use. */
    bool is_current = command->revision == world.sandbox.revision;
    if (is_current && world.sandbox.operation.kind != OP_ROLLBACK && world.expected_disk >= 0)
        CHECK(node->disk == world.expected_disk);
    world.expected_disk = node->disk;
}

static void receive_command(int index, const struct command *command)
{
    struct model_node *node = &world.nodes[index];

    if (command->instance != node->instance || command->revision < node->report.revision)
        return;
    if (command->revision == node->report.revision) {
        transmit((struct transit){index, .report = node->report});
        return;
    }
    node->report.revision = command->revision;
    node->generation = command->generation;

    bool lacks_vm = node->vm == STATE_NONE && !command->starts_vm;
    if (command->desired != STATE_DELETED && (lacks_vm || fault(8))) {
        publish_report(index, node->vm == STATE_NONE ? STATE_FAILED : node->vm, true);
        return;
    }
    if (command->starts_vm)
        run_new_vm(node, command);
    if (command->capture != NO_SNAPSHOT)
        write_snapshot(command->capture, node);
    node->vm = sandbox_state_has_vm(command->desired) ? command->desired : STATE_NONE;
    node->report.vm_end = NULL;
    publish_report(index, command->desired, false);
}

/* The node repeats sandbox.superseded until it is answered, so that event is never lost here. */
static void end_vm(int index, enum vm_end end)
{
    struct model_node *node = &world.nodes[index];
    int disk = new_snapshot(SNAPSHOT_TYPE_DISK);

    write_snapshot(disk, node);
    record_report(index, &node->report);
    load_operation();
    if (recovery_classify_disk(&world.sandbox, node_ids[index], node->generation) ==
        DISK_IS_CURRENT)
        recovery_keep_disk(&world.sandbox, DECIMAL(disk));
    node->vm = STATE_NONE;
    node->report.vm_end = vm_end_name(end);
    publish_report(index, end == VM_END_POWEROFF ? STATE_STOPPED : STATE_FAILED, true);
}

/* The keeper stops the VM when the lease expires, which is before the node is declared lost. */
static void lose_node(int index)
{
    struct sandbox *sandbox = &world.sandbox;

    world.nodes[index] = (struct model_node){world.nodes[index].instance + 1};
    if (!text_equal(sandbox->node_id.text, node_ids[index]))
        return;
    world.expected_disk = -1;
    switch (recovery_decide_node_loss(sandbox)) {
    case NODE_LOSS_COMPLETE_DELETE:
        sandbox_complete_operation(sandbox, STATE_DELETED);
        break;
    case NODE_LOSS_REQUEUE:
        seen.requeues++;
        sandbox_requeue_operation(sandbox);
        break;
    case NODE_LOSS_RECOVER:
        record_loss(VM_END_HOST);
        break;
    }
    advance();
}

/* The simulation. */

static void deliver_any_event(void)
{
    size_t index = random_below(world.in_transit);
    struct transit event = world.bus[index];

    if (!fault(4))
        world.bus[index] = world.bus[--world.in_transit];
    if (event.is_command) {
        receive_command(event.node, &event.command);
    } else {
        record_report(event.node, &event.report);
        advance();
    }
}

static void request_operation(void)
{
    enum operation_kind kind = OP_DELETE + random_below(OP_DISABLE_SNAPSHOTS - OP_DELETE + 1);

    /* Deletes are made rare, since nothing happens after one. */
    if (world.queued >= MAX_QUEUED || (kind == OP_DELETE && random_below(8) > 0))
        return;
    queue_operation(world.queued, kind, CAUSE_NONE);
    if (!fault(5))
        advance();
}

/* The API lets a user reach the guest only in the generation that is recorded as running. */
static void write_in_guest(struct model_node *node)
{
    if (node->vm == STATE_RUNNING && world.sandbox.state == STATE_RUNNING &&
        world.sandbox.generation == node->generation)
        world.expected_disk = node->disk = ++world.writes;
}

static void retry_unfinished(void)
{
    advance();
    send_command();
}

static void take_random_step(void)
{
    unsigned choice = random_below(100);
    int node = (int)random_below(NODES);

    if (choice < 50 && world.in_transit > 0)
        deliver_any_event();
    else if (choice < 65)
        retry_unfinished();
    else if (choice < 80)
        request_operation();
    else if (choice < 95)
        write_in_guest(&world.nodes[node]);
    else if (choice < 99 && world.nodes[node].vm != STATE_NONE)
        end_vm(node, random_below(VM_END_HOST + 1));
    else if (choice == 99)
        lose_node(node);
}

static void check_single_vm(void)
{
    for (int i = 0; i < NODES; i++)
        CHECK(world.nodes[i].vm == STATE_NONE ||
              text_equal(world.sandbox.node_id.text, node_ids[i]));
}

static void check_convergence(void)
{
    const struct sandbox *sandbox = &world.sandbox;

    world.has_faults = false;
    for (int round = 0; round < 3; round++) {
        retry_unfinished();
        while (world.in_transit > 0) {
            deliver_any_event();
            check_single_vm();
        }
    }
    CHECK(sandbox->operation.kind == OP_NONE && world.queued == 0);
    CHECK(sandbox->state == sandbox->desired);
    CHECK(sandbox_is_on_node(sandbox) == sandbox_state_has_vm(sandbox->state));
    if (sandbox_is_on_node(sandbox))
        CHECK(world.nodes[node_of_sandbox()].vm == sandbox->state);
}

static void simulate(unsigned seed)
{
    world = (struct world){.seed = seed, .random_state = seed, .has_faults = true};
    write_snapshot(new_snapshot(SNAPSHOT_TYPE_TEMPLATE), &world.nodes[0]);
    world.sandbox.state = STATE_CREATING;
    world.sandbox.desired = STATE_RUNNING;
    world.sandbox.source = snapshot_named(0);
    queue_operation(0, OP_CREATE, CAUSE_NONE);
    for (int step = 0; step < STEPS; step++) {
        take_random_step();
        check_single_vm();
    }
    check_convergence();
}

TEST(the_rules_hold_when_events_are_lost_repeated_and_late)
{
    for (unsigned seed = 1; seed <= SEEDS; seed++)
        simulate(seed);
    assert_true(seen.stale_reports > 0 && seen.failed_operations > 0);
    assert_true(seen.boots_from_disk > 0 && seen.requeues > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rules_hold_when_events_are_lost_repeated_and_late),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
