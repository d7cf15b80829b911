#include "services/node/sandbox/sandbox.h"

#include "services/node/host/node.h"
#include "services/node/start/stage.h"

bool sandbox_is_capturing(const struct sandbox *sandbox)
{
    return sandbox->spec->snapshot_id && sandbox->spec->revision > sandbox->report->revision;
}

bool sandbox_is_interrupted(const struct sandbox *sandbox)
{
    return sandbox->spec->revision < sandbox->deleted_revision;
}

/* Replaces the sandbox's VM, which may be NULL, and keeps the node's totals up to date. */
static void set_vm(struct sandbox *sandbox, struct vm *vm)
{
    struct shape removed = sandbox->vm ? sandbox->vm->shape : (struct shape){0};
    struct shape added = vm ? vm->shape : (struct shape){0};

    node.used_vcpu += added.vcpu - removed.vcpu;
    node.used_memory_mib += added.memory_mib - removed.memory_mib;
    sandbox->vm = vm;
}

static void on_vm_end(void *actor)
{
    actor_set_timer(actor, now_ms());
}

void sandbox_attach_vm(struct sandbox *sandbox, struct vm *vm)
{
    set_vm(sandbox, vm);
    vm->on_end = on_vm_end;
    vm->owner = sandbox->actor;
    stage_complete_in_background(vm);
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
    struct vm *vm = sandbox->vm;

    sandbox->phase = PHASE_NO_VM;
    set_vm(sandbox, NULL);
    sandbox_destroy_vm(sandbox, vm, trace);
}
