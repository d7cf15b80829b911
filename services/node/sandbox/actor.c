#include "services/node/sandbox/actor.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "services/node/host/lease.h"
#include "services/node/host/node.h"
#include "services/node/sandbox/actions.h"
#include "services/node/sandbox/failure.h"
#include "services/node/sandbox/network_policy.h"
#include "services/node/sandbox/report.h"
#include "services/node/space/free_space.h"

/* An actor outlives its VM by this long, to ignore late specs and to repeat its last report. */
#define ACTOR_LINGER_TIME MINUTES(10)

static int receive(struct actor *actor, struct bus_event *event, struct error *err);

static void free_sandbox(void *state)
{
    struct sandbox *sandbox = state;

    record_free(sandbox->spec);
    record_free(sandbox->report);
}

static struct actor_type sandboxes = {sizeof(struct sandbox), receive, free_sandbox};

static struct sandbox *sandbox_get(const char *id)
{
    struct actor *actor = actor_get(&sandboxes, id);
    struct sandbox *sandbox = actor->state;

    sandbox->actor = actor;
    return sandbox;
}

struct sandbox *sandbox_find(const char *id)
{
    struct actor *actor = actor_find(&sandboxes, id);

    return actor ? actor->state : NULL;
}

struct transition {
    struct sandbox *sandbox;
    enum input input;
    enum action action;
    struct trace_context trace;
};

static void run_transition(void *argument)
{
    const struct transition *transition = argument;
    struct sandbox *sandbox = transition->sandbox;
    struct error err;

    if (sandbox_perform_action(sandbox, transition->action, transition->trace, &err) < 0 &&
        !sandbox_is_interrupted(sandbox))
        sandbox_handle_failure(sandbox, transition->input, transition->trace, &err);
}

/* Runs the action for an input, in a separate fiber so that a deletion can cancel it. */
static void handle_input(struct sandbox *sandbox, enum input input, struct trace_context trace)
{
    struct transition transition = {
        .sandbox = sandbox,
        .input = input,
        .action = node_action_for(sandbox->phase, input),
        .trace = trace,
    };

    if (transition.action == ACTION_NONE || sandbox_is_interrupted(sandbox))
        return;
    sandbox->action = fiber_start(run_transition, &transition);
    fiber_await(sandbox->action, NO_DEADLINE);
    fiber_join(TAKE(sandbox->action));
}

static struct sandbox_progress progress_of(const struct sandbox *sandbox)
{
    return (struct sandbox_progress){
        .instance_id = node.instance_id.text,
        .reported_revision = sandbox->report ? sandbox->report->revision : 0,
        .deleted_revision = sandbox->deleted_revision,
        .has_vm = sandbox->vm != NULL,
        .generation = sandbox->vm ? sandbox->spec->generation : 0,
    };
}

static int receive_spec(struct sandbox *sandbox, struct bus_event *event, struct error *err)
{
    const struct sandbox_spec *spec = event->body;
    enum spec_status status = node_spec_status(spec, progress_of(sandbox));
    struct trace_context trace = event_trace_context(event);

    /* Without a lease, the spec may belong to a later tenure. The scheduler will repeat it. */
    if (lease_check(err) < 0 || status == SPEC_STALE)
        return 0;
    if (status == SPEC_REPEAT) {
        if (sandbox->report)
            sandbox_publish_report(sandbox, trace);
        return 0;
    }

    enum input input = event->kind == SANDBOX_PLACED ? INPUT_PLACED : node_input_for(spec->desired);
    if (input == INPUT_NONE)
        return fail(err, ENOSYS, "this node does not know the state '%s'",
                    sandbox_state_name(spec->desired));
    if (status == SPEC_NEW_GENERATION)
        handle_input(sandbox, INPUT_REVOKED, trace);
    network_policy_track(sandbox, spec);
    record_free(sandbox->spec);
    sandbox->spec = record_copy(MESSAGE_OF(sandbox_spec, spec));
    handle_input(sandbox, input, trace);
    return 0;
}

static void receive_revocation(struct sandbox *sandbox, struct bus_event *event)
{
    const struct activation *revoked = event->body;
    struct error no_lease;

    /* A node that was declared lost saves its disks later, when a new lease restarts it. */
    if (lease_check(&no_lease) < 0)
        return;
    if (sandbox->vm && revoked->generation == sandbox->spec->generation)
        handle_input(sandbox, INPUT_REVOKED, event_trace_context(event));
}

/*
 * Handles any pending inputs, and then the event. `event` is NULL if the actor's timer has fired.
 */
static int receive(struct actor *actor, struct bus_event *event, struct error *err)
{
    struct sandbox *sandbox = actor->state;
    int result = 0;

    if (!event && !sandbox->vm) {
        actor_exit_when_idle(actor);
        return 0;
    }
    if (sandbox->adopted) {
        sandbox->adopted = false;
        handle_input(sandbox, INPUT_ADOPTED, (struct trace_context){0});
    }
    if (sandbox->unresponsive) {
        sandbox->unresponsive = false;
        handle_input(sandbox, INPUT_GUEST_UNRESPONSIVE, (struct trace_context){0});
    }
    if (sandbox->network_ready) {
        handle_input(sandbox, INPUT_NETWORK_READY, (struct trace_context){0});
        sandbox->network_ready = false;
    }
    if (sandbox->vm && sandbox->vm->end)
        handle_input(sandbox, INPUT_VM_ENDED, (struct trace_context){0});
    if (event && event->kind == SANDBOX_REVOKED)
        receive_revocation(sandbox, event);
    else if (event)
        result = receive_spec(sandbox, event, err);
    if (!sandbox->vm)
        actor_set_timer(actor, deadline_in(ACTOR_LINGER_TIME));
    return result;
}

/* A deletion does not wait in the mailbox for the current action to finish, but cancels it. */
static void interrupt_if_deleted(struct sandbox *sandbox, const struct sandbox_spec *spec)
{
    if (!node_spec_is_deletion(spec, node.instance_id.text))
        return;
    sandbox->deleted_revision = MAX(sandbox->deleted_revision, spec->revision);
    if (sandbox->action && sandbox_is_interrupted(sandbox))
        fiber_cancel(sandbox->action);
}

/* The scheduler repeats a spec every second, which would fill the mailbox during a long action. */
static bool is_being_applied(const struct sandbox *sandbox, const struct bus_event *event)
{
    const struct sandbox_spec *spec = event->body;

    return event->kind != SANDBOX_REVOKED && sandbox->action &&
           spec->revision == sandbox->spec->revision;
}

int sandbox_handle_event(struct bus_event *event, struct error *err UNUSED)
{
    struct sandbox *sandbox = sandbox_get(event->subject_id.text);

    if (event->kind == SANDBOX_CHANGED)
        interrupt_if_deleted(sandbox, event->body);
    if (!is_being_applied(sandbox, event))
        actor_post(sandbox->actor, event);
    return 0;
}

int sandbox_handle_network_ready(struct bus_event *event, struct error *err UNUSED)
{
    const struct network_state *network = event->body;
    struct sandbox *sandbox = sandbox_find(network->sandbox_id);

    if (sandbox && sandbox->phase == PHASE_RUNNING && sandbox->network_pending &&
        !sandbox->action && !network->error) {
        sandbox->network_ready = true;
        actor_set_timer(sandbox->actor, now_ms());
    }
    return 0;
}

void sandbox_adopt(struct vm *vm, const struct vm_record *record)
{
    struct sandbox *sandbox = sandbox_get(record->spec->sandbox_id);

    sandbox->spec = record_copy(MESSAGE_OF(sandbox_spec, record->spec));
    sandbox->report = record_copy(MESSAGE_OF(sandbox_report, record->report));
    sandbox->phase = record->report->state == STATE_PAUSED ? PHASE_PAUSED : PHASE_RUNNING;
    sandbox->policy_revision = record->policy_revision;
    sandbox->network_pending = record->spec->network_policy != NULL;
    sandbox->adopted = true;
    vm->record_is_durable = true;
    sandbox_attach_vm(sandbox, vm);
    actor_set_timer(sandbox->actor, now_ms());
}

void sandbox_mark_unresponsive(struct sandbox *sandbox)
{
    sandbox->unresponsive = true;
    actor_set_timer(sandbox->actor, now_ms());
}

int sandboxes_handle_gateway_started(struct bus_event *event, struct error *err UNUSED)
{
    const struct actor *actor;

    MAP_EACH (&sandboxes.actors, actor) {
        const struct sandbox *sandbox = actor->state;
        struct trace_context trace = event_trace_context(event);

        if (!sandbox->vm)
            continue;
        trace.org_id = sandbox->spec->org_id;
        bus_publish((struct publication){
            VM_CLAIMED, sandbox->vm->id.text, trace,
            MESSAGE(vm_claim, sandbox->vm->id.text, sandbox->spec, .repeated = true)});
    }
    return 0;
}

void sandboxes_list_activations(struct list *activations)
{
    const struct actor *actor;

    MAP_EACH (&sandboxes.actors, actor) {
        const struct sandbox *sandbox = actor->state;

        if (!sandbox->vm)
            continue;

        struct activation *activation = NEW(struct activation);
        *activation = (struct activation){
            .sandbox_id = actor->id.text,
            .generation = sandbox->spec->generation,
            .revision = sandbox->spec->revision,
            .vm_id = sandbox->vm->id.text,
            .busy = sandbox->vm->busy,
            .policy_revision = sandbox->policy_revision,
            .disk_hold = space_block_reason(sandbox->vm),
            .storage_wait = vm_storage_wait(sandbox->vm),
        };

        list_add(activations, activation);
    }
}
