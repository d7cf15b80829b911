/* The file beside a VM's disk that says whose it is, for a later run of this service. */
#pragma once

#include "services/node/vm/vm.h"

/* Durable on return, unless it is the VM's first, for which a new sandbox would have to wait. */
int vm_record_save(const struct vm *vm, const struct vm_record *record, struct error *err)
    MUST_CHECK;
/* Makes the first one durable. Clients are kept from the guest until then. */
void vm_record_flush_first(struct vm *vm);
/*
 * Leaves `record` NULL for a VM that no client has used: it has no record, or a power cut has left
 * its first one empty.
 */
int vm_record_load(const char *vm_id, const struct vm_record **record, struct error *err)
    MUST_CHECK;
