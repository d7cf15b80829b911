#include "services/scheduler/lifecycle/sandbox.h"

#include <stdarg.h>

#include "lib/text.h"

bool snapshot_is_of_sandbox(const struct snapshot *snapshot)
{
    return snapshot->type == SNAPSHOT_TYPE_DISK || snapshot->type == SNAPSHOT_TYPE_FULL;
}

bool sandbox_is_on_node(const struct sandbox *sandbox)
{
    return *sandbox->node_id.text != '\0';
}

bool sandbox_awaits_node(const struct sandbox *sandbox)
{
    return sandbox->operation.state == OP_STATE_RUNNING && !sandbox->operation.has_children;
}

bool sandbox_awaits_new_vm(const struct sandbox *sandbox)
{
    return sandbox_awaits_node(sandbox) && sandbox->operation.starts_vm;
}

bool sandbox_is_replacing_vm(const struct sandbox *sandbox)
{
    return sandbox_awaits_new_vm(sandbox) && sandbox_state_has_vm(sandbox->operation.prior_state);
}

struct sandbox_spec sandbox_spec_for_node(const struct sandbox *sandbox)
{
    const struct operation *operation = &sandbox->operation;
    bool in_flight = sandbox_awaits_node(sandbox), starts_vm = sandbox_awaits_new_vm(sandbox);
    bool captures = in_flight && !starts_vm && *operation->snapshot.id.text;
    const struct snapshot *source = starts_vm ? &operation->snapshot : &sandbox->source;

    return (struct sandbox_spec){
        .sandbox_id = sandbox->id,
        .org_id = sandbox->org_id,
        .revision = sandbox->revision,
        .generation = sandbox->generation,
        .incarnation = sandbox->node_instance_id.text,
        .operation_id = in_flight ? operation->id : NULL,
        .desired = sandbox->desired,
        .source = source->id.text,
        .source_type = source->type,
        .shape = &sandbox->shape,
        .network_policy = sandbox->network_policy,
        .replaces = sandbox_is_replacing_vm(sandbox),
        .snapshot_id = captures ? operation->snapshot.id.text : NULL,
        .forced = in_flight && operation->kind == OP_KILL,
    };
}

static void set_states(struct sandbox *sandbox, enum sandbox_state state,
                       enum sandbox_state desired)
{
    sandbox->state = state;
    sandbox->desired = desired;
    sandbox->unsaved.columns = sandbox->unsaved.state = true;
}

static void leave_node(struct sandbox *sandbox)
{
    sandbox->node_id = sandbox->node_instance_id = (struct id){0};
    sandbox->node_is_closed = false;
}

void sandbox_settle(struct sandbox *sandbox, enum sandbox_state state, const char *failure)
{
    set_states(sandbox, state, state);
    FORMAT(sandbox->failure, "%s", failure ?: "");
    if (!sandbox_state_has_vm(state))
        leave_node(sandbox);
    if (state == STATE_STOPPED)
        sandbox->source.type = SNAPSHOT_TYPE_DISK;
}

void sandbox_set_source(struct sandbox *sandbox, const struct snapshot *source,
                        enum last_disk last_disk)
{
    sandbox->source = *source;
    sandbox->last_disk = last_disk;
    sandbox->unsaved.columns = true;
}

void sandbox_send_operation(struct sandbox *sandbox, enum sandbox_state interim,
                            enum sandbox_state goal, const struct snapshot *capture)
{
    struct operation *operation = &sandbox->operation;

    operation->state = OP_STATE_RUNNING;
    operation->prior_state = sandbox->state;
    operation->starts_vm = false;
    operation->snapshot = capture ? *capture : (struct snapshot){0};
    sandbox->unsaved.operation = true;
    sandbox->revision++;
    set_states(sandbox, interim ?: sandbox->state, goal ?: sandbox->state);
}

void sandbox_send_new_vm(struct sandbox *sandbox, enum sandbox_state interim,
                         const struct snapshot *source)
{
    sandbox_send_operation(sandbox, interim, STATE_RUNNING, NULL);
    sandbox->operation.starts_vm = true;
    sandbox->operation.snapshot = *source;
    sandbox->generation++;
}

void sandbox_requeue_operation(struct sandbox *sandbox)
{
    enum sandbox_state prior = sandbox->operation.prior_state;

    set_states(sandbox, prior, prior == STATE_CREATING ? sandbox->desired : prior);
    leave_node(sandbox);
    sandbox->operation.state = OP_STATE_QUEUED;
    sandbox->operation.age_ms = 0;
    sandbox->unsaved.operation = true;
}

static bool starts_guest(enum operation_kind kind)
{
    return kind == OP_CREATE || kind == OP_WAKE || kind == OP_RESUME || kind == OP_RESTORE ||
           kind == OP_START || kind == OP_ROLLBACK;
}

static bool halts_guest(enum operation_kind kind)
{
    return kind == OP_PAUSE || kind == OP_SUSPEND || kind == OP_STOP || kind == OP_KILL;
}

/*
 * A sandbox that Berth has paused or suspended by itself wakes on any use, until its user asks for
 * a state. One that was running when its node closed also wakes when that node opens.
 */
static void update_auto_wake(struct sandbox *sandbox)
{
    const struct operation *operation = &sandbox->operation;
    bool is_closing = operation->cause == CAUSE_CLOSING;
    bool was_interrupted = is_closing && operation->prior_state == STATE_RUNNING;

    if (!starts_guest(operation->kind) && !halts_guest(operation->kind))
        return;
    /* The sandbox was already suspended when its node closed. */
    if (is_closing && operation->prior_state == STATE_NONE)
        return;
    sandbox->auto_wake =
        was_interrupted || operation->cause == CAUSE_IDLE || (is_closing && sandbox->auto_wake);
    sandbox->wakes_with = id_copy(was_interrupted ? operation->closing_node_id : NULL);
    sandbox->unsaved.columns = true;
    if (operation->cause == CAUSE_NONE && starts_guest(operation->kind))
        sandbox->unsaved.access = true;
}

void sandbox_complete_operation(struct sandbox *sandbox, enum sandbox_state state)
{
    if (state != STATE_NONE)
        sandbox_settle(sandbox, state, NULL);
    update_auto_wake(sandbox);
    sandbox->operation.state = OP_STATE_SUCCEEDED;
    sandbox->unsaved.operation = true;
}

void sandbox_fail_operation(struct sandbox *sandbox, const char *error_code, const char *format,
                            ...)
{
    struct operation *operation = &sandbox->operation;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(operation->error, sizeof(operation->error), format, arguments);
    va_end(arguments);
    FORMAT(operation->error_code, "%s", error_code ?: "");
    operation->state = OP_STATE_FAILED;
    sandbox->unsaved.operation = true;
}

void sandbox_fail_operation_on_node(struct sandbox *sandbox, const char *error_code,
                                    const char *error)
{
    /* An update has already changed the record, from which every later VM takes its settings. */
    if (sandbox->operation.kind == OP_UPDATE)
        sandbox_complete_operation(sandbox, STATE_NONE);
    else
        sandbox_fail_operation(sandbox, error_code, "%s", error ?: "");
}

void sandbox_fail_placement(struct sandbox *sandbox, const char *error_code, const char *error)
{
    if (sandbox->state == STATE_CREATING)
        sandbox_settle(sandbox, STATE_FAILED, error);
    sandbox_fail_operation(sandbox, error_code, "%s", error);
}

void sandbox_cancel_operation(struct sandbox *sandbox)
{
    sandbox_fail_operation(sandbox, "conflict", "the sandbox was deleted first");
    sandbox->operation.state = OP_STATE_CANCELED;
}

bool sandbox_operation_has_ended(const struct sandbox *sandbox)
{
    enum operation_state state = sandbox->operation.state;

    return state == OP_STATE_SUCCEEDED || state == OP_STATE_FAILED || state == OP_STATE_CANCELED;
}
