/* The ways in which a sandbox's VM can end unexpectedly. */
#pragma once

enum vm_end {
    VM_END_CRASH,    /* its guest panicked, or its VMM died or hung */
    VM_END_REBOOT,   /* its guest restarted itself */
    VM_END_POWEROFF, /* its guest powered off or halted */
    VM_END_HOST,     /* its keeper or its host stopped, or its node was lost */
};

const char *vm_end_name(enum vm_end end);
/* Returns VM_END_CRASH if the name is NULL or unknown. */
enum vm_end vm_end_parse(const char *name);
/* Works out how a VM ended from the last output of the guest's console. */
enum vm_end vm_end_from_console(const char *console);
