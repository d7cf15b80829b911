/* The ways in which a VM that was serving a sandbox can end without being told to. */
#pragma once

enum vm_end {
    VM_END_CRASH,    /* its guest panicked, or its VMM died or hung */
    VM_END_REBOOT,   /* its guest restarted itself */
    VM_END_POWEROFF, /* its guest powered off or halted */
    VM_END_HOST,     /* its keeper or its host stopped, or its node was lost */
};

const char *vm_end_name(enum vm_end end);
/* A name that is NULL or unknown is a crash. */
enum vm_end vm_end_parse(const char *name);
/* Judges by what the guest's kernel last printed on its console. */
enum vm_end vm_end_from_console(const char *console);
