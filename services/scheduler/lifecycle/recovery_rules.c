#include "services/scheduler/lifecycle/recovery_rules.h"

#include "lib/text.h"

/* Returns whether the lost VM was itself a recovery's attempt to boot the sandbox's disk. */
static bool is_failed_reboot(const struct sandbox *sandbox)
{
    return sandbox_awaits_node(sandbox) && sandbox->operation.cause == CAUSE_RECOVERY &&
           sandbox->operation.snapshot.type == SNAPSHOT_TYPE_DISK;
}

static enum sandbox_state state_before_operation(const struct sandbox *sandbox)
{
    return sandbox_awaits_node(sandbox) ? sandbox->operation.prior_state : sandbox->state;
}

static bool ends_too_often(enum vm_end end, const struct recovery_facts *facts)
{
    /* The guest is not to blame when its host stops. */
    if (end == VM_END_HOST)
        return false;
    return facts->recent_recoveries >= (end == VM_END_REBOOT ? MAX_REBOOTS : MAX_CRASHES);
}

static enum recovery_outcome decide_outcome(const struct sandbox *sandbox, enum vm_end end,
                                            const struct recovery_facts *facts)
{
    bool has_disk = sandbox->last_disk == LAST_DISK_KEPT, is_retry = is_failed_reboot(sandbox);
    bool has_snapshot = snapshot_is_of_sandbox(&sandbox->source) && !facts->source_is_unreachable;

    if (sandbox_awaits_node(sandbox) && !has_disk && facts->capture_is_durable &&
        (sandbox->desired == STATE_SUSPENDED || sandbox->desired == STATE_STOPPED))
        return RECOVERY_COMPLETE_OPERATION;
    if (!sandbox_state_has_vm(state_before_operation(sandbox)) && !is_retry)
        return RECOVERY_NOT_STARTED;
    if (end == VM_END_POWEROFF && has_disk)
        return RECOVERY_STOP;
    /* A build step cannot be resumed in the middle. */
    if ((!has_disk && !has_snapshot) || sandbox->is_for_build)
        return RECOVERY_FAIL;
    if (ends_too_often(end, facts))
        return has_disk || is_retry ? RECOVERY_LIMIT_REACHED : RECOVERY_FAIL;
    return RECOVERY_SUSPEND;
}

struct recovery_decision recovery_decide(const struct sandbox *sandbox, enum vm_end end,
                                         const struct recovery_facts *facts)
{
    bool is_retry = is_failed_reboot(sandbox);
    struct recovery_decision decision = {
        .outcome = decide_outcome(sandbox, end, facts),
        .was_running = is_retry || state_before_operation(sandbox) == STATE_RUNNING,
        .from_disk = sandbox->last_disk == LAST_DISK_KEPT,
    };

    if (decision.outcome == RECOVERY_SUSPEND) {
        decision.notifies_user = !is_retry;
        decision.restarts = decision.was_running && !sandbox->node_is_closed;
    }
    return decision;
}

static void fail_at_limit(struct sandbox *sandbox, const char *cause)
{
    char failure[MAX_FAILURE_SIZE];

    FORMAT(failure,
           "its guest keeps ending, so it was not booted again. Its disk is kept as %s: read its "
           "files there, or start the sandbox. The last time, %s",
           sandbox->source.id.text, cause);
    sandbox_settle(sandbox, STATE_FAILED, failure);
}

/* If a running sandbox cannot restart now, it wakes on its next use or when its node opens. */
static void suspend_on_source(struct sandbox *sandbox, bool was_running)
{
    if (was_running) {
        sandbox->auto_wake = true;
        sandbox->wakes_with = sandbox->node_id;
    }
    sandbox_settle(sandbox, STATE_SUSPENDED, NULL);
}

void recovery_apply(struct sandbox *sandbox, const struct vm_loss *loss,
                    const struct recovery_decision *decision)
{
    enum sandbox_state before = state_before_operation(sandbox);

    switch (decision->outcome) {
    case RECOVERY_COMPLETE_OPERATION:
        abort();
    case RECOVERY_NOT_STARTED:
        if (before == STATE_SUSPENDED || before == STATE_STOPPED)
            sandbox_settle(sandbox, before, loss->cause);
        else
            sandbox_settle(sandbox, STATE_FAILED, loss->cause);
        break;
    case RECOVERY_STOP:
        sandbox_settle(sandbox, STATE_STOPPED, loss->cause);
        break;
    case RECOVERY_FAIL:
        sandbox_settle(sandbox, STATE_FAILED, loss->cause);
        /* It should run again if its node comes back with its disk. */
        sandbox->auto_wake |= decision->was_running;
        break;
    case RECOVERY_LIMIT_REACHED:
        fail_at_limit(sandbox, loss->cause);
        break;
    case RECOVERY_SUSPEND:
        suspend_on_source(sandbox, decision->was_running);
        break;
    }
    if (decision->outcome != RECOVERY_NOT_STARTED)
        sandbox->last_disk =
            decision->from_disk || is_failed_reboot(sandbox) ? LAST_DISK_NONE : LAST_DISK_MISSING;
    if (decision->notifies_user)
        sandbox->timeline++;
    if (sandbox_awaits_node(sandbox))
        sandbox_fail_operation_on_node(sandbox, loss->error_code, loss->cause);
}

enum node_loss_action recovery_decide_node_loss(const struct sandbox *sandbox)
{
    if (sandbox->desired == STATE_DELETED)
        return NODE_LOSS_COMPLETE_DELETE;
    if (sandbox_awaits_node(sandbox) && !sandbox_state_has_vm(sandbox->operation.prior_state))
        return NODE_LOSS_REQUEUE;
    return NODE_LOSS_RECOVER;
}

enum salvaged_disk_age recovery_classify_disk(const struct sandbox *sandbox, const char *node_id,
                                              int64_t generation)
{
    bool is_latest = generation == sandbox->generation;
    bool is_being_replaced =
        sandbox_is_replacing_vm(sandbox) && generation == sandbox->generation - 1;

    if (text_equal(sandbox->node_id.text, node_id) && (is_latest || is_being_replaced))
        return DISK_IS_CURRENT;
    if (sandbox->last_disk == LAST_DISK_MISSING && !sandbox_is_on_node(sandbox) && is_latest)
        return DISK_WAS_MISSING;
    return DISK_IS_SUPERSEDED;
}

void recovery_keep_disk(struct sandbox *sandbox, const char *snapshot_id)
{
    struct snapshot disk = {id_copy(snapshot_id), SNAPSHOT_TYPE_DISK};

    sandbox_set_source(sandbox, &disk, LAST_DISK_KEPT);
}

void recovery_return_to_disk(struct sandbox *sandbox, const char *snapshot_id, const char *node_id)
{
    struct snapshot disk = {id_copy(snapshot_id), SNAPSHOT_TYPE_DISK};

    /* It failed only because it had no snapshot. It wakes once the node is healthy. */
    if (sandbox->state == STATE_FAILED && !sandbox->is_for_build) {
        sandbox_settle(sandbox, STATE_SUSPENDED, NULL);
        if (sandbox->auto_wake)
            sandbox->wakes_with = id_copy(node_id);
    }
    sandbox_set_source(sandbox, &disk, LAST_DISK_NONE);
    sandbox->timeline++;
}
