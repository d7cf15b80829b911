/* The scheduler's pure decisions, compared with what docs/reference/lifecycle.md promises. */
#include "services/scheduler/lifecycle/transitions.h"

#include "lib/text.h"
#include "services/scheduler/lifecycle/recovery_rules.h"
#include "services/scheduler/lifecycle/report_rules.h"
#include "tests/unit/unit.h"

#define NODE "node-1"

/* What an operation does, in the manual's terms. */
enum effect {
    CONFLICT,
    NOTHING, /* it succeeds, because its goal already holds */
    RESTORE, /* a new VM continues from the sandbox's source */
    BOOT,    /* a new VM boots the source's disk */
    PAUSE,
    RESUME,
    SUSPEND,
    STOP,
    DROP_MEMORY, /* the sandbox becomes stopped without a node's help */
    CAPTURE,     /* a snapshot is taken, and the state stays */
    REUSE,       /* the latest snapshot is the checkpoint */
    ROLL_BACK,
    COPY,   /* children are created from the latest snapshot */
    RECORD, /* only the sandbox's record changes */
    UPDATE, /* its record and its VM change */
    DELETE_VM,
    FORGET, /* the sandbox becomes deleted without a node's help */
};

static const enum sandbox_state settled_states[] = {
    STATE_RUNNING, STATE_PAUSED, STATE_SUSPENDED, STATE_STOPPED, STATE_FAILED, STATE_DELETED,
};

static const enum effect expected_effects[][COUNT(settled_states)] = {
    /* clang-format off */
    /*                        running    paused     suspended    stopped    failed     deleted */
    [OP_CREATE]            = {CONFLICT,  CONFLICT,  CONFLICT,    CONFLICT,  CONFLICT,  CONFLICT},
    [OP_DELETE]            = {DELETE_VM, DELETE_VM, FORGET,      FORGET,    FORGET,    FORGET},
    [OP_PAUSE]             = {PAUSE,     NOTHING,   CONFLICT,    CONFLICT,  CONFLICT,  CONFLICT},
    [OP_SUSPEND]           = {SUSPEND,   SUSPEND,   NOTHING,     CONFLICT,  CONFLICT,  CONFLICT},
    [OP_WAKE]              = {NOTHING,   RESUME,    RESTORE,     CONFLICT,  CONFLICT,  CONFLICT},
    [OP_RESUME]            = {NOTHING,   RESUME,    RESTORE,     CONFLICT,  CONFLICT,  CONFLICT},
    [OP_RESTORE]           = {NOTHING,   RESUME,    RESTORE,     CONFLICT,  RESTORE,   CONFLICT},
    [OP_STOP]              = {STOP,      STOP,      DROP_MEMORY, NOTHING,   CONFLICT,  CONFLICT},
    [OP_KILL]              = {STOP,      STOP,      DROP_MEMORY, NOTHING,   CONFLICT,  CONFLICT},
    [OP_START]             = {NOTHING,   RESUME,    BOOT,        BOOT,      BOOT,      CONFLICT},
    [OP_CHECKPOINT]        = {CAPTURE,   CAPTURE,   REUSE,       REUSE,     CONFLICT,  CONFLICT},
    [OP_ROLLBACK]          = {ROLL_BACK, ROLL_BACK, ROLL_BACK,   ROLL_BACK, ROLL_BACK, CONFLICT},
    [OP_FORK]              = {CAPTURE,   CAPTURE,   COPY,        COPY,      CONFLICT,  CONFLICT},
    [OP_UPDATE]            = {UPDATE,    UPDATE,    RECORD,      RECORD,    RECORD,    CONFLICT},
    [OP_ENABLE_SNAPSHOTS]  = {RECORD,    RECORD,    RECORD,      RECORD,    RECORD,    CONFLICT},
    [OP_DISABLE_SNAPSHOTS] = {RECORD,    RECORD,    RECORD,      RECORD,    RECORD,    CONFLICT},
    /* clang-format on */
};

/* The decision for each effect, for a sandbox whose source is a full snapshot. */
static const struct {
    enum transition_action action;
    enum sandbox_state goal;
    enum snapshot_type snapshot_type;
} expected_decisions[] = {
    [CONFLICT] = {ACTION_REFUSE},
    [NOTHING] = {ACTION_COMPLETE},
    [RESTORE] = {ACTION_START_VM, STATE_RUNNING, SNAPSHOT_TYPE_FULL},
    [BOOT] = {ACTION_START_VM, STATE_RUNNING, SNAPSHOT_TYPE_DISK},
    [PAUSE] = {ACTION_SEND, STATE_PAUSED},
    [RESUME] = {ACTION_SEND, STATE_RUNNING},
    [SUSPEND] = {ACTION_CAPTURE, STATE_SUSPENDED, SNAPSHOT_TYPE_FULL},
    [STOP] = {ACTION_CAPTURE, STATE_STOPPED, SNAPSHOT_TYPE_DISK},
    [DROP_MEMORY] = {ACTION_COMPLETE, STATE_STOPPED},
    [CAPTURE] = {ACTION_CAPTURE, STATE_NONE, SNAPSHOT_TYPE_FULL},
    [REUSE] = {ACTION_REUSE_SNAPSHOT},
    [ROLL_BACK] = {ACTION_START_VM, STATE_RUNNING},
    [COPY] = {ACTION_CREATE_CHILDREN, STATE_NONE, SNAPSHOT_TYPE_FULL},
    [RECORD] = {ACTION_COMPLETE},
    [UPDATE] = {ACTION_SEND},
    [DELETE_VM] = {ACTION_SEND, STATE_DELETED},
    [FORGET] = {ACTION_COMPLETE, STATE_DELETED},
};

static struct sandbox sandbox_with(enum sandbox_state state, enum operation_kind kind)
{
    return (struct sandbox){
        .id = "sbx_1",
        .state = state,
        .desired = state,
        .source = {id_copy("snap_old"), SNAPSHOT_TYPE_FULL},
        .node_id = id_copy(sandbox_state_has_vm(state) ? NODE : NULL),
        .delete_is_queued = kind == OP_DELETE,
        .operation = {.kind = kind, .state = kind ? OP_STATE_QUEUED : OP_STATE_NONE},
    };
}

static void check_pair(enum operation_kind kind, enum sandbox_state from, enum effect effect)
{
    struct sandbox sandbox = sandbox_with(from, kind);
    struct transition_decision decision = transition_decide(&sandbox);

    if (decision.action != expected_decisions[effect].action ||
        decision.goal != expected_decisions[effect].goal ||
        decision.snapshot.type != expected_decisions[effect].snapshot_type ||
        decision.needs_named_snapshot != (effect == ROLL_BACK) ||
        decision.updates_record != (effect == RECORD || effect == UPDATE) ||
        (*decision.refusal != '\0') != (effect == CONFLICT)) {
        print_error("wrong decision for %s when %s\n", operation_kind_name(kind),
                    sandbox_state_name(from));
        assert_true(false);
    }
}

TEST(each_operation_does_what_the_manual_says_in_each_settled_state)
{
    for (enum operation_kind kind = 1; operation_kind_enum.names[kind - 1]; kind++) {
        assert_true(kind < COUNT(expected_effects));
        for (size_t i = 0; i < COUNT(settled_states); i++)
            check_pair(kind, settled_states[i], expected_effects[kind][i]);
    }
}

TEST(an_operation_in_flight_waits_in_every_state_unless_a_delete_interrupts_it)
{
    for (enum operation_kind kind = 1; operation_kind_enum.names[kind - 1]; kind++) {
        for (enum sandbox_state from = 1; sandbox_state_enum.names[from - 1]; from++) {
            struct sandbox sandbox = sandbox_with(from, kind);

            sandbox.operation.state = OP_STATE_RUNNING;
            assert_int_equal(transition_decide(&sandbox).action, ACTION_WAIT);
            sandbox.delete_is_queued = true;
            assert_int_equal(transition_decide(&sandbox).action,
                             kind == OP_DELETE ? ACTION_WAIT : ACTION_CANCEL);
        }
    }
}

TEST(a_delete_applies_in_every_state)
{
    for (enum sandbox_state from = 1; sandbox_state_enum.names[from - 1]; from++) {
        struct sandbox sandbox = sandbox_with(from, OP_DELETE);

        sandbox.node_id = id_copy(NODE);
        assert_int_equal(transition_decide(&sandbox).action, ACTION_SEND);
        assert_int_equal(transition_decide(&sandbox).goal, STATE_DELETED);
    }
}

TEST(only_a_create_or_a_start_uses_a_template)
{
    const struct snapshot template = {id_copy("image"), SNAPSHOT_TYPE_TEMPLATE};
    struct sandbox created = sandbox_with(STATE_CREATING, OP_CREATE);
    struct sandbox started = sandbox_with(STATE_FAILED, OP_START);
    struct sandbox restored = sandbox_with(STATE_FAILED, OP_RESTORE);

    created.source = started.source = restored.source = template;
    assert_int_equal(transition_decide(&created).action, ACTION_START_VM);
    assert_int_equal(transition_decide(&created).snapshot.type, SNAPSHOT_TYPE_TEMPLATE);
    assert_int_equal(transition_decide(&started).snapshot.type, SNAPSHOT_TYPE_TEMPLATE);
    assert_int_equal(transition_decide(&restored).action, ACTION_REFUSE);
}

TEST(a_fork_of_a_named_snapshot_takes_no_new_one)
{
    for (size_t i = 0; settled_states[i] != STATE_DELETED; i++) {
        struct sandbox sandbox = sandbox_with(settled_states[i], OP_FORK);

        sandbox.operation.snapshot_name = "clean";
        assert_int_equal(transition_decide(&sandbox).action, ACTION_CREATE_CHILDREN);
        assert_true(transition_decide(&sandbox).needs_named_snapshot);
    }
}

/* Returns a running sandbox after a suspend with this cause has succeeded. */
static struct sandbox suspended_by(enum operation_cause cause)
{
    struct sandbox sandbox = sandbox_with(STATE_RUNNING, OP_SUSPEND);

    sandbox.operation.cause = cause;
    sandbox.operation.closing_node_id = NODE;
    sandbox_send_operation(&sandbox, STATE_SUSPENDING, STATE_SUSPENDED, &sandbox.source);
    report_apply_success(&sandbox, &(struct sandbox_report){.state = STATE_SUSPENDED});
    return sandbox;
}

TEST(a_sandbox_wakes_on_use_only_if_berth_suspended_it)
{
    struct sandbox by_user = suspended_by(CAUSE_NONE), idle = suspended_by(CAUSE_IDLE);
    struct sandbox closed = suspended_by(CAUSE_CLOSING);

    assert_false(by_user.auto_wake);
    assert_true(idle.auto_wake && closed.auto_wake);
    assert_string_equal(idle.wakes_with.text, "");
    assert_string_equal(closed.wakes_with.text, NODE);
}

TEST(recovery_follows_the_manuals_table)
{
    static const struct {
        enum sandbox_state before, after;
        enum vm_end end;
        bool has_disk, restarts;
        struct recovery_facts facts;
    } cases[] = {
        /* clang-format off */
        {STATE_RUNNING, STATE_SUSPENDED, VM_END_CRASH,    true,  true,  {.recent_recoveries = 2}},
        {STATE_RUNNING, STATE_FAILED,    VM_END_CRASH,    true,  false, {.recent_recoveries = 3}},
        {STATE_RUNNING, STATE_SUSPENDED, VM_END_REBOOT,   true,  true,  {.recent_recoveries = 9}},
        {STATE_RUNNING, STATE_FAILED,    VM_END_REBOOT,   true,  false, {.recent_recoveries = 10}},
        {STATE_RUNNING, STATE_SUSPENDED, VM_END_HOST,     true,  true,  {.recent_recoveries = 99}},
        {STATE_RUNNING, STATE_STOPPED,   VM_END_POWEROFF, true,  false},
        {STATE_PAUSED,  STATE_SUSPENDED, VM_END_CRASH,    true,  false},
        {STATE_RUNNING, STATE_SUSPENDED, VM_END_HOST,     false, true},
        {STATE_RUNNING, STATE_FAILED,    VM_END_HOST,     false, false,
         {.source_is_unreachable = true}},
        /* clang-format on */
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct sandbox sandbox = sandbox_with(cases[i].before, OP_NONE);

        if (cases[i].has_disk)
            recovery_keep_disk(&sandbox, "snap_disk");

        struct recovery_decision decision =
            recovery_decide(&sandbox, cases[i].end, &cases[i].facts);
        recovery_apply(&sandbox, &(struct vm_loss){cases[i].end, NULL, "a test"}, &decision);
        assert_int_equal(sandbox.state, cases[i].after);
        assert_int_equal(decision.restarts, cases[i].restarts);
        assert_string_equal(sandbox.source.id.text, cases[i].has_disk ? "snap_disk" : "snap_old");
        assert_false(sandbox_is_on_node(&sandbox));
    }
}

TEST(a_sandbox_returns_to_its_disk_unless_it_has_run_since)
{
    struct sandbox sandbox = sandbox_with(STATE_RUNNING, OP_NONE);
    struct recovery_facts facts = {.source_is_unreachable = true};
    struct recovery_decision decision = recovery_decide(&sandbox, VM_END_HOST, &facts);

    recovery_apply(&sandbox, &(struct vm_loss){VM_END_HOST, NULL, "a test"}, &decision);
    assert_int_equal(recovery_classify_disk(&sandbox, NODE, 0), DISK_WAS_MISSING);

    struct sandbox restarted = sandbox;
    sandbox_send_new_vm(&restarted, STATE_STARTING, &restarted.source);
    assert_int_equal(recovery_classify_disk(&restarted, NODE, 0), DISK_IS_SUPERSEDED);

    recovery_return_to_disk(&sandbox, "snap_disk", NODE);
    assert_int_equal(sandbox.state, STATE_SUSPENDED);
    assert_string_equal(sandbox.source.id.text, "snap_disk");
    assert_string_equal(sandbox.wakes_with.text, NODE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_operation_does_what_the_manual_says_in_each_settled_state),
        cmocka_unit_test(an_operation_in_flight_waits_in_every_state_unless_a_delete_interrupts_it),
        cmocka_unit_test(a_delete_applies_in_every_state),
        cmocka_unit_test(only_a_create_or_a_start_uses_a_template),
        cmocka_unit_test(a_fork_of_a_named_snapshot_takes_no_new_one),
        cmocka_unit_test(a_sandbox_wakes_on_use_only_if_berth_suspended_it),
        cmocka_unit_test(recovery_follows_the_manuals_table),
        cmocka_unit_test(a_sandbox_returns_to_its_disk_unless_it_has_run_since),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
