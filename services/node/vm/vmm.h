/* A VM's VMM process: launching it through the keeper, pausing it, and finding out how it ended. */
#pragma once

#include "services/node/vm/vm.h"

enum vm_launch {
    VM_BOOT,
    VM_RESTORE,
    VM_PRESTART, /* the VMM has no guest until vm_attach_snapshot */
};

/* For drivers. Has the keeper start the VMM with these arguments, and starts watching it. */
int vm_launch(struct vm *vm, enum vm_launch how, const char *const *arguments, struct error *err)
    MUST_CHECK;
/* For drivers. Makes vm->snapshot_id and the VM's staged files visible to a prestarted VMM. */
int vm_attach_snapshot(struct vm *vm, struct error *err) MUST_CHECK;

/* Pauses the guest's vCPUs. The VM counts as paused even if this fails. */
int vm_pause(struct vm *vm, struct error *err) MUST_CHECK;
/* Resumes the guest's vCPUs, if the VM is paused. */
int vm_resume(struct vm *vm, struct error *err) MUST_CHECK;

/* Starts watching a running VMM. When it ends, this sets vm->end and calls vm->on_end. */
void vm_watch(struct vm *vm);
/* Sets vm->end for a VM whose VMM died with an earlier keeper. */
void vm_set_ended_with_keeper(struct vm *vm);
/* Returns VM_END_CRASH if the VMM has not ended. */
enum vm_end vm_how_ended(const struct vm *vm);
/*
 * Call this after an operation on the VM has failed. If the VMM has ended, it replaces the error
 * with the cause and the console's last lines. Always returns the error.
 */
int vm_explain_failure(struct vm *vm, struct error *err);
