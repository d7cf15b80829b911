#include "services/node/sandbox/sandbox.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/text.h"
#include "services/node/host/lease.h"
#include "services/node/host/node.h"
#include "services/node/sandbox/actions.h"
#include "services/node/sandbox/network_policy.h"
#include "services/node/sandbox/vm_record.h"

/* How long an actor outlives its VM, to ignore what comes late and to repeat its last report. */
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

/* Each state has the event of its name. */
void sandbox_publish_report(const struct sandbox *sandbox, struct trace_context trace)
{
    struct message report = MESSAGE_OF(sandbox_report, sandbox->report);

    trace.org_id = sandbox->spec->org_id;
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
        if (event_types[kind].body() == report.type &&
            text_equal(event_types[kind].name, sandbox_state_name(sandbox->report->state)))
            bus_publish((struct publication){kind, sandbox->spec->sandbox_id, trace, report});
}

bool sandbox_is_capturing(const struct sandbox *sandbox)
{
    return sandbox->spec->snapshot_id && sandbox->spec->revision > sandbox->report->revision;
}

bool sandbox_is_interrupted(const struct sandbox *sandbox)
{
    return sandbox->spec->revision < sandbox->deleted_revision;
}

void sandbox_save_record(const struct sandbox *sandbox)
{
    const struct vm *vm = sandbox->vm;
    struct vm_record record = {sandbox->spec,
                               sandbox->report,
                               vm->machine,
                               vm->snapshot_id.text,
                               *vm->latest_id.text ? vm->latest_id.text : NULL,
                               lease_tenure(),
                               .policy_revision = sandbox->policy_revision};
    struct error err;

    if (vm_record_save(vm, &record, &err) < 0)
        log_error("%s would not outlive a restart of this service: %s", sandbox->spec->sandbox_id,
                  err.message);
}

void sandbox_set_report(struct sandbox *sandbox, struct sandbox_report report)
{
    /* An adopted VM can end before the node has chosen its own machine. */
    const struct machine *machine = sandbox->vm ? sandbox->vm->machine : node.machine;
    AUTO_FREE char *name = sandbox->vm ? machine_name(machine, machine->build) : NULL;
    AUTO_RECORD const struct sandbox_report *previous = sandbox->report;

    report.sandbox_id = sandbox->spec->sandbox_id;
    report.revision = sandbox->spec->revision;
    report.generation = sandbox->spec->generation;
    report.runtime = machine ? machine->runtime : NULL;
    report.accelerator = machine ? machine->accelerator : NULL;
    report.machine = name;
    sandbox->report = record_copy(MESSAGE_OF(sandbox_report, &report));
    if (sandbox->vm)
        sandbox_save_record(sandbox);
}

void sandbox_report(struct sandbox *sandbox, struct sandbox_report report,
                    struct trace_context trace)
{
    sandbox_set_report(sandbox, report);
    sandbox_publish_report(sandbox, trace);
}

static void on_vm_end(void *actor)
{
    actor_set_timer(actor, now_ms());
}

void sandbox_attach_vm(struct sandbox *sandbox, struct vm *vm)
{
    sandbox->vm = vm;
    vm->on_end = on_vm_end;
    vm->owner = sandbox->actor;
    actor_set_timer(sandbox->actor, vm->end ? now_ms() : NO_DEADLINE);
}

void sandbox_destroy_vm(const struct sandbox *sandbox, struct vm *vm, struct trace_context trace)
{
    if (!vm)
        return;

    struct id vm_id = vm->id;
    vm_destroy(vm);
    trace.org_id = sandbox->spec->org_id;
    bus_publish((struct publication){VM_RELEASED, vm_id.text, trace,
                                     MESSAGE(vm_release, vm_id.text, sandbox->spec->sandbox_id)});
}

void sandbox_release_vm(struct sandbox *sandbox, struct trace_context trace)
{
    sandbox->phase = PHASE_NO_VM;
    sandbox_destroy_vm(sandbox, TAKE(sandbox->vm), trace);
}

static int receive_spec(struct sandbox *sandbox, struct bus_event *event, struct error *err)
{
    const struct sandbox_spec *spec = event->body;
    int64_t known = sandbox->report ? sandbox->report->revision : 0;

    /* Without a lease the order may be of a later tenure. It will be told again. */
    if (lease_check(err) < 0)
        return 0;
    /* What was meant for an earlier run may be older than a deletion that this one never saw. */
    if (!text_equal(spec->incarnation, node.instance_id.text) || spec->revision < known ||
        spec->revision < sandbox->deleted_revision)
        return 0;
    if (spec->revision == known) {
        if (sandbox->report)
            sandbox_publish_report(sandbox, event_trace_context(event));
        return 0;
    }

    int input = event->kind == SANDBOX_PLACED ? INPUT_PLACED : lifecycle_input_for(spec->desired);
    if (input < 0)
        return fail(err, ENOSYS, "this node does not know the state '%s'",
                    sandbox_state_name(spec->desired));
    if (sandbox->vm && spec->generation != sandbox->spec->generation + spec->replaces)
        lifecycle_step(sandbox, INPUT_REVOKED, event_trace_context(event));
    network_policy_track(sandbox, spec);
    record_free(sandbox->spec);
    sandbox->spec = record_copy(MESSAGE_OF(sandbox_spec, spec));
    lifecycle_step(sandbox, input, event_trace_context(event));
    return 0;
}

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
        lifecycle_step(sandbox, INPUT_ADOPTED, (struct trace_context){0});
    }
    if (sandbox->unresponsive) {
        sandbox->unresponsive = false;
        lifecycle_step(sandbox, INPUT_GUEST_UNRESPONSIVE, (struct trace_context){0});
    }
    if (sandbox->network_ready) {
        lifecycle_step(sandbox, INPUT_NETWORK_READY, (struct trace_context){0});
        sandbox->network_ready = false;
    }
    if (sandbox->vm && sandbox->vm->end)
        lifecycle_step(sandbox, INPUT_VM_ENDED, (struct trace_context){0});
    if (event && event->kind != SANDBOX_REVOKED)
        result = receive_spec(sandbox, event, err);
    else if (event && sandbox->vm &&
             ((const struct activation *)event->body)->generation == sandbox->spec->generation)
        lifecycle_step(sandbox, INPUT_REVOKED, event_trace_context(event));
    if (!sandbox->vm)
        actor_set_timer(actor, deadline_in(ACTOR_LINGER_TIME));
    return result;
}

/* A deletion does not wait for its turn in the mailbox: it cancels the step that is being taken. */
static void interrupt_if_deleted(struct sandbox *sandbox, const struct sandbox_spec *spec)
{
    if (lifecycle_input_for(spec->desired) != INPUT_DELETE ||
        !text_equal(spec->incarnation, node.instance_id.text))
        return;
    sandbox->deleted_revision = MAX(sandbox->deleted_revision, spec->revision);
    if (sandbox->step && sandbox_is_interrupted(sandbox))
        fiber_cancel(sandbox->step);
}

/* An order is repeated each second, which would fill the mailbox during a long step. */
static bool is_being_applied(const struct sandbox *sandbox, const struct bus_event *event)
{
    const struct sandbox_spec *spec = event->body;

    return event->kind != SANDBOX_REVOKED && sandbox->step &&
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

    if (sandbox && sandbox->phase == PHASE_RUNNING && sandbox->network_pending && !sandbox->step &&
        !network->error) {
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

void sandboxes_list(struct list *activations)
{
    const struct actor *actor;

    MAP_EACH (&sandboxes.actors, actor) {
        const struct sandbox *sandbox = actor->state;

        if (!sandbox->vm)
            continue;

        struct activation *activation = NEW(struct activation);
        *activation = (struct activation){actor->id.text,
                                          sandbox->spec->generation,
                                          sandbox->spec->revision,
                                          sandbox->vm->id.text,
                                          sandbox->vm->busy,
                                          .policy_revision = sandbox->policy_revision,
                                          .disk_hold = space_block_reason(sandbox->vm)};
        list_add(activations, activation);
    }
}

struct shape sandboxes_total(void)
{
    const struct actor *actor;
    struct shape total = {0};

    MAP_EACH (&sandboxes.actors, actor) {
        const struct sandbox *sandbox = actor->state;

        if (!sandbox->vm)
            continue;
        total.vcpu += sandbox->vm->shape.vcpu;
        total.memory_mib += sandbox->vm->shape.memory_mib;
    }
    return total;
}
