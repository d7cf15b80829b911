/*
 * The file in a VM's directory that names its sandbox, so that a later instance of this service can
 * adopt the VM.
 */
#pragma once

#include "services/node/vm/vm.h"

/*
 * Saves the record durably. The exception is a VM's first record, which is not flushed so that a
 * create is not delayed.
 */
int vm_record_save(const struct vm *vm, const struct vm_record *record, struct error *err)
    MUST_CHECK;
/* Makes the first record durable. Clients cannot connect to the guest until this is done. */
void vm_record_flush_first(struct vm *vm);
/*
 * Loads the record. Leaves `*record` NULL if no client can have used the VM, because it has no
 * record or a power cut has left its first one empty.
 */
int vm_record_load(const char *vm_id, const struct vm_record **record, struct error *err)
    MUST_CHECK;
