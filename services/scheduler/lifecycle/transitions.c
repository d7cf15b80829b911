#include "services/scheduler/lifecycle/transitions.h"

#include "lib/text.h"

#define IN(state) (1U << STATE_##state)
#define ANY_STATE (~0U)
#define UNLESS_DELETED (~IN(DELETED))

/* Fills in the action, and whatever that needs. */
typedef void transition_rule(const struct sandbox *sandbox, struct transition_decision *decision);

static transition_rule already_done, send_to_node, capture_full, capture_disk, restore_source,
    boot_source, roll_back, reuse_snapshot, fork_sandbox, update_vm, update_record;

/*
 * An operation is refused in a state for which it has no row. A kill has the same rows as a stop,
 * and differs only in the spec's `forced`, which sandbox_spec_for_node sets.
 */
static const struct transition {
    enum operation_kind kind;
    unsigned from; /* a set of states */
    transition_rule *rule;
    enum sandbox_state interim, goal; /* omitted if the state does not change */
} transitions[] = {
    /* clang-format off */
    {OP_CREATE,     IN(CREATING),                restore_source, STATE_CREATING,   STATE_RUNNING},
    {OP_DELETE,     ANY_STATE,                   send_to_node,   STATE_DELETING,   STATE_DELETED},

    {OP_PAUSE,      IN(RUNNING),                 send_to_node,   STATE_PAUSING,    STATE_PAUSED},
    {OP_PAUSE,      IN(PAUSED),                  already_done},
    {OP_SUSPEND,    IN(RUNNING) | IN(PAUSED),    capture_full,   STATE_SUSPENDING, STATE_SUSPENDED},
    {OP_SUSPEND,    IN(SUSPENDED),               already_done},

    {OP_WAKE,       IN(PAUSED),                  send_to_node,   STATE_RESUMING,   STATE_RUNNING},
    {OP_WAKE,       IN(SUSPENDED),               restore_source, STATE_RESTORING,  STATE_RUNNING},
    {OP_WAKE,       IN(RUNNING),                 already_done},
    {OP_RESUME,     IN(PAUSED),                  send_to_node,   STATE_RESUMING,   STATE_RUNNING},
    {OP_RESUME,     IN(SUSPENDED),               restore_source, STATE_RESTORING,  STATE_RUNNING},
    {OP_RESUME,     IN(RUNNING),                 already_done},
    {OP_RESTORE,    IN(PAUSED),                  send_to_node,   STATE_RESUMING,   STATE_RUNNING},
    {OP_RESTORE,    IN(SUSPENDED) | IN(FAILED),  restore_source, STATE_RESTORING,  STATE_RUNNING},
    {OP_RESTORE,    IN(RUNNING),                 already_done},

    {OP_STOP,       IN(RUNNING) | IN(PAUSED),    capture_disk,   STATE_STOPPING,   STATE_STOPPED},
    {OP_STOP,       IN(SUSPENDED),               send_to_node,   STATE_STOPPING,   STATE_STOPPED},
    {OP_STOP,       IN(STOPPED),                 already_done},
    {OP_KILL,       IN(RUNNING) | IN(PAUSED),    capture_disk,   STATE_STOPPING,   STATE_STOPPED},
    {OP_KILL,       IN(SUSPENDED),               send_to_node,   STATE_STOPPING,   STATE_STOPPED},
    {OP_KILL,       IN(STOPPED),                 already_done},
    {OP_START,      IN(STOPPED) | IN(SUSPENDED), boot_source,    STATE_STARTING,   STATE_RUNNING},
    {OP_START,      IN(FAILED),                  boot_source,    STATE_STARTING,   STATE_RUNNING},
    {OP_START,      IN(PAUSED),                  send_to_node,   STATE_RESUMING,   STATE_RUNNING},
    {OP_START,      IN(RUNNING),                 already_done},

    {OP_CHECKPOINT, IN(RUNNING) | IN(PAUSED),    capture_full},
    {OP_CHECKPOINT, IN(SUSPENDED) | IN(STOPPED), reuse_snapshot},
    {OP_ROLLBACK,   UNLESS_DELETED,              roll_back,      STATE_RESTORING,  STATE_RUNNING},
    {OP_FORK,       UNLESS_DELETED,              fork_sandbox},

    {OP_UPDATE,            UNLESS_DELETED,       update_vm},
    {OP_ENABLE_SNAPSHOTS,  UNLESS_DELETED,       update_record},
    {OP_DISABLE_SNAPSHOTS, UNLESS_DELETED,       update_record},
    /* clang-format on */
};

static void refuse(struct transition_decision *decision, const char *reason)
{
    decision->action = ACTION_REFUSE;
    FORMAT(decision->refusal, "%s", reason);
}

static void already_done(const struct sandbox *sandbox UNUSED, struct transition_decision *decision)
{
    decision->action = ACTION_COMPLETE;
}

/* A sandbox that is on no node reaches its goal at once. */
static void send_to_node(const struct sandbox *sandbox, struct transition_decision *decision)
{
    decision->action = sandbox_is_on_node(sandbox) ? ACTION_SEND : ACTION_COMPLETE;
}

static void capture_full(const struct sandbox *sandbox UNUSED, struct transition_decision *decision)
{
    decision->action = ACTION_CAPTURE;
    decision->snapshot.type = SNAPSHOT_TYPE_FULL;
}

static void capture_disk(const struct sandbox *sandbox UNUSED, struct transition_decision *decision)
{
    decision->action = ACTION_CAPTURE;
    decision->snapshot.type = SNAPSHOT_TYPE_DISK;
}

/* Only a new sandbox may start from a template, since any other would silently lose its files. */
static void restore_source(const struct sandbox *sandbox, struct transition_decision *decision)
{
    decision->action = ACTION_START_VM;
    decision->snapshot = sandbox->source;
    if (sandbox->state != STATE_CREATING && !snapshot_is_of_sandbox(&sandbox->source))
        refuse(decision, "the sandbox has no snapshot to restore");
}

/* Uses the snapshot's disk, and ignores its memory. */
static void boot_source(const struct sandbox *sandbox, struct transition_decision *decision)
{
    decision->action = ACTION_START_VM;
    decision->snapshot = sandbox->source;
    if (snapshot_is_of_sandbox(&sandbox->source))
        decision->snapshot.type = SNAPSHOT_TYPE_DISK;
}

static void roll_back(const struct sandbox *sandbox UNUSED, struct transition_decision *decision)
{
    decision->action = ACTION_START_VM;
    decision->needs_named_snapshot = true;
}

/* A sandbox without a VM has not changed since its latest snapshot. */
static void reuse_snapshot(const struct sandbox *sandbox UNUSED,
                           struct transition_decision *decision)
{
    decision->action = ACTION_REUSE_SNAPSHOT;
}

/* If the node must take a snapshot first, the children are created when it reports that. */
static void fork_sandbox(const struct sandbox *sandbox, struct transition_decision *decision)
{
    decision->action = ACTION_CREATE_CHILDREN;
    if (sandbox->operation.snapshot_name)
        decision->needs_named_snapshot = true;
    else if (sandbox_is_on_node(sandbox))
        capture_full(sandbox, decision);
    else if (sandbox->state == STATE_FAILED)
        refuse(decision, "name a snapshot to fork a failed sandbox");
    else
        decision->snapshot = sandbox->source;
}

static void update_vm(const struct sandbox *sandbox, struct transition_decision *decision)
{
    send_to_node(sandbox, decision);
    decision->updates_record = true;
}

static void update_record(const struct sandbox *sandbox UNUSED,
                          struct transition_decision *decision)
{
    decision->action = ACTION_COMPLETE;
    decision->updates_record = true;
}

static struct transition_decision decide_queued_operation(const struct sandbox *sandbox)
{
    struct transition_decision decision = {.action = ACTION_REFUSE};

    for (const struct transition *row = transitions; row < transitions + COUNT(transitions);
         row++) {
        if (row->kind == sandbox->operation.kind && (row->from & (1U << sandbox->state))) {
            decision.interim = row->interim;
            decision.goal = row->goal;
            row->rule(sandbox, &decision);
            return decision;
        }
    }
    FORMAT(decision.refusal, "%s does not apply to a sandbox that is %s",
           operation_kind_name(sandbox->operation.kind), sandbox_state_name(sandbox->state));
    return decision;
}

struct transition_decision transition_decide(const struct sandbox *sandbox)
{
    const struct operation *operation = &sandbox->operation;

    if (operation->kind == OP_NONE)
        return (struct transition_decision){ACTION_WAIT};
    /* This comes before the cancellation, because a canceled fork must delete its children. */
    if (operation->has_children)
        return (struct transition_decision){ACTION_AWAIT_CHILDREN};
    if (sandbox->delete_is_queued && operation->kind != OP_DELETE)
        return (struct transition_decision){ACTION_CANCEL};
    if (sandbox_awaits_node(sandbox))
        return (struct transition_decision){ACTION_WAIT};
    return decide_queued_operation(sandbox);
}
