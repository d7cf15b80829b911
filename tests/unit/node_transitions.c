/* The node's decisions about a sandbox, with no VM and no bus. */
#include "services/node/sandbox/transitions.h"

#include "lib/text.h"
#include "tests/unit/unit.h"

#define SEED_COUNT 2000
#define STEPS_PER_SEED 300
#define MAX_MESSAGES STEPS_PER_SEED

/* States the rules in another form than the table, so that a wrong cell cannot be in both. */
static enum action expected_action(enum phase phase, enum input input)
{
    bool has_vm = phase != PHASE_NO_VM;

    switch (input) {
    case INPUT_PLACED:
        return has_vm ? ACTION_REPLACE_VM : ACTION_START_VM;
    case INPUT_RUN:
        return has_vm ? ACTION_RUN_VM : ACTION_REPORT_NO_VM;
    case INPUT_PAUSE:
        return has_vm ? ACTION_PAUSE_VM : ACTION_REPORT_NO_VM;
    case INPUT_SUSPEND:
        return has_vm ? ACTION_SUSPEND_VM : ACTION_FINISH_UPLOAD;
    case INPUT_STOP:
        return has_vm ? ACTION_STOP_VM : ACTION_FINISH_UPLOAD;
    case INPUT_DELETE:
        return ACTION_DESTROY_VM;
    case INPUT_VM_ENDED:
        return has_vm ? ACTION_FAIL_VM_ENDED : ACTION_NONE;
    case INPUT_REVOKED:
        return has_vm ? ACTION_REVOKE_VM : ACTION_NONE;
    case INPUT_ADOPTED:
        return has_vm ? ACTION_RECOVER_ADOPTED_VM : ACTION_NONE;
    case INPUT_GUEST_UNRESPONSIVE:
        return phase == PHASE_RUNNING ? ACTION_RESUME_HALTED_VM : ACTION_NONE;
    case INPUT_NETWORK_READY:
        return phase == PHASE_RUNNING ? ACTION_UPDATE_NETWORK : ACTION_NONE;
    case INPUT_NONE:
    case INPUT_COUNT:
        break;
    }
    return ACTION_NONE;
}

TEST(every_phase_and_input_has_its_action)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        for (enum input input = 0; input < INPUT_COUNT; input++)
            assert_int_equal(node_action_for(phase, input), expected_action(phase, input));
}

TEST(only_settled_states_can_be_desired)
{
    static const enum input expected[STATE_DELETED + 1] = {
        [STATE_RUNNING] = INPUT_RUN,       [STATE_PAUSED] = INPUT_PAUSE,
        [STATE_SUSPENDED] = INPUT_SUSPEND, [STATE_STOPPED] = INPUT_STOP,
        [STATE_DELETED] = INPUT_DELETE,
    };

    for (size_t desired = 0; desired < COUNT(expected); desired++)
        assert_int_equal(node_input_for(desired), expected[desired]);
}

TEST(a_spec_is_judged_by_instance_revision_and_generation)
{
    static const struct {
        const char *instance_id;
        int64_t revision, generation, deleted_revision;
        bool replaces, has_vm;
        enum spec_status expected;
    } cases[] = {
        /* The node has reported revision 5, and any VM has generation 2. */
        {"old", 9, 2, .has_vm = true, .expected = SPEC_STALE},
        {"this", 4, 2, .has_vm = true, .expected = SPEC_STALE},
        {"this", 5, 2, .has_vm = true, .expected = SPEC_REPEAT},
        {"this", 6, 2, .has_vm = true, .expected = SPEC_NEW},
        {"this", 6, 3, .has_vm = true, .expected = SPEC_NEW_GENERATION},
        {"this", 6, 3, .has_vm = false, .expected = SPEC_NEW},
        {"this", 6, 3, .replaces = true, .has_vm = true, .expected = SPEC_NEW},
        {"this", 6, 4, .replaces = true, .has_vm = true, .expected = SPEC_NEW_GENERATION},
        {"this", 5, 2, .deleted_revision = 7, .expected = SPEC_STALE},
        {"this", 6, 3, .deleted_revision = 7, .expected = SPEC_STALE},
        {"this", 7, 2, .deleted_revision = 7, .expected = SPEC_NEW},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct sandbox_spec spec = {.incarnation = cases[i].instance_id,
                                    .revision = cases[i].revision,
                                    .generation = cases[i].generation,
                                    .replaces = cases[i].replaces};
        struct sandbox_progress progress = {.instance_id = "this",
                                            .reported_revision = 5,
                                            .deleted_revision = cases[i].deleted_revision,
                                            .has_vm = cases[i].has_vm,
                                            .generation = 2};

        assert_int_equal(node_spec_status(&spec, progress), cases[i].expected);
    }
}

struct spec_event {
    struct sandbox_spec spec;
    bool is_placement; /* sandbox.placed, rather than sandbox.changed */
};

/* A scheduler, an unreliable bus and a node whose actions all succeed, for one sandbox. */
struct simulation {
    unsigned seed;
    struct spec_event latest; /* what the scheduler wants now */

    /* Everything ever sent. Any of it may arrive at any time, often or never. */
    struct spec_event sent[MAX_MESSAGES];
    size_t sent_count;
    struct spec_event mailbox[MAX_MESSAGES];
    size_t mailbox_start, mailbox_end;

    char instance_ids[STEPS_PER_SEED + 1][16];
    size_t restarts;
    enum phase phase;
    struct sandbox_progress progress;

    /* For the checks. Unlike the node's own state, these survive its restarts. */
    int64_t newest_applied;
    bool deletion_arrived;
    size_t vms_started;
};

static size_t random_below(struct simulation *sim, size_t limit)
{
    return (size_t)rand_r(&sim->seed) % limit;
}

static void change_desired_state(struct simulation *sim)
{
    static const enum sandbox_state states[] = {STATE_RUNNING, STATE_PAUSED, STATE_SUSPENDED,
                                                STATE_STOPPED};
    struct sandbox_spec *spec = &sim->latest.spec;
    bool has_vm = sandbox_state_has_vm(spec->desired);

    if (spec->desired == STATE_DELETED)
        return;
    spec->revision++;
    sim->latest.is_placement = spec->replaces = false;
    if (random_below(sim, 20) == 0) {
        spec->desired = STATE_DELETED;
    } else if (!has_vm || random_below(sim, 5) == 0) {
        sim->latest.is_placement = true;
        spec->replaces = has_vm;
        spec->generation++;
        spec->desired = STATE_RUNNING;
    } else {
        spec->desired = states[random_below(sim, COUNT(states))];
    }
}

static void send_latest(struct simulation *sim)
{
    sim->latest.spec.incarnation = sim->progress.instance_id;
    sim->sent[sim->sent_count++] = sim->latest;
}

static void deliver(struct simulation *sim, struct spec_event event)
{
    if (node_spec_is_deletion(&event.spec, sim->progress.instance_id)) {
        sim->progress.deleted_revision = event.spec.revision;
        sim->deletion_arrived = true;
    }
    sim->mailbox[sim->mailbox_end++] = event;
}

static void apply(struct simulation *sim, enum input input, const struct sandbox_spec *spec)
{
    switch (node_action_for(sim->phase, input)) {
    case ACTION_START_VM:
    case ACTION_REPLACE_VM:
        assert_false(sim->deletion_arrived);
        assert_string_equal(spec->incarnation, sim->progress.instance_id);
        assert_true(spec->revision >= sim->newest_applied);
        sim->vms_started++;
        sim->phase = PHASE_RUNNING;
        break;
    case ACTION_RUN_VM:
    case ACTION_PAUSE_VM:
        assert_int_equal(spec->generation, sim->progress.generation);
        sim->phase = input == INPUT_RUN ? PHASE_RUNNING : PHASE_PAUSED;
        break;
    case ACTION_SUSPEND_VM:
    case ACTION_STOP_VM:
        assert_int_equal(spec->generation, sim->progress.generation);
        sim->phase = PHASE_NO_VM;
        break;
    case ACTION_DESTROY_VM:
    case ACTION_REVOKE_VM:
    case ACTION_FAIL_VM_ENDED:
        sim->phase = PHASE_NO_VM;
        break;
    default:
        break;
    }
    sim->progress.has_vm = sim->phase != PHASE_NO_VM;
}

static void handle_next(struct simulation *sim)
{
    const struct spec_event *event = &sim->mailbox[sim->mailbox_start++];
    const struct sandbox_spec *spec = &event->spec;
    enum spec_status status = node_spec_status(spec, sim->progress);

    if (status == SPEC_STALE || status == SPEC_REPEAT)
        return;
    /* One instance applies each revision at most once, and in order. */
    assert_true(spec->revision > sim->progress.reported_revision);
    if (status == SPEC_NEW_GENERATION)
        apply(sim, INPUT_REVOKED, spec);
    apply(sim, event->is_placement ? INPUT_PLACED : node_input_for(spec->desired), spec);
    sim->progress.generation = spec->generation;
    sim->progress.reported_revision = sim->newest_applied = spec->revision;
}

/* A new instance of the node service remembers a sandbox only if that has a VM. */
static void restart_node(struct simulation *sim)
{
    FORMAT(sim->instance_ids[sim->restarts], "run_%zu", sim->restarts);
    if (!sim->progress.has_vm)
        sim->progress = (struct sandbox_progress){0};
    sim->progress.instance_id = sim->instance_ids[sim->restarts++];
    sim->progress.deleted_revision = 0;
    sim->mailbox_start = sim->mailbox_end;
}

static void take_random_step(struct simulation *sim)
{
    size_t choice = random_below(sim, 100);

    if (choice < 10)
        change_desired_state(sim);
    else if (choice < 30)
        send_latest(sim);
    else if (choice < 45)
        deliver(sim, sim->sent[sim->sent_count - 1]);
    else if (choice < 60)
        deliver(sim, sim->sent[random_below(sim, sim->sent_count)]);
    else if (choice < 62)
        restart_node(sim);
    else if (choice < 64)
        apply(sim, INPUT_VM_ENDED, &sim->latest.spec);
    else if (sim->mailbox_start < sim->mailbox_end)
        handle_next(sim);
}

TEST(lost_repeated_and_late_specs_never_revive_a_sandbox)
{
    size_t vms_started = 0, deletions = 0;

    for (unsigned seed = 1; seed <= SEED_COUNT; seed++) {
        struct simulation sim = {.seed = seed};

        restart_node(&sim);
        change_desired_state(&sim);
        send_latest(&sim);
        for (int step = 1; step < STEPS_PER_SEED; step++)
            take_random_step(&sim);

        /* Once the bus works again, the node catches up with the scheduler. */
        sim.latest.spec.incarnation = sim.progress.instance_id;
        deliver(&sim, sim.latest);
        while (sim.mailbox_start < sim.mailbox_end)
            handle_next(&sim);
        assert_int_equal(sim.progress.reported_revision, sim.latest.spec.revision);
        if (!sandbox_state_has_vm(sim.latest.spec.desired))
            assert_int_equal(sim.phase, PHASE_NO_VM);
        vms_started += sim.vms_started;
        deletions += sim.deletion_arrived;
    }
    /* The sequences must reach the cases that they are meant to check. */
    assert_true(vms_started > SEED_COUNT);
    assert_true(deletions > SEED_COUNT / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_phase_and_input_has_its_action),
        cmocka_unit_test(only_settled_states_can_be_desired),
        cmocka_unit_test(a_spec_is_judged_by_instance_revision_and_generation),
        cmocka_unit_test(lost_repeated_and_late_specs_never_revive_a_sandbox),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
