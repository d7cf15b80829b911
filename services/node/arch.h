/* All that depends on the host's architecture. */
#pragma once

#include <stdint.h>

struct arch {
    const char *qemu_machine;
    const char *emulated_cpu;
    const char *console;
    /* What of /proc/cpuinfo tells CPUs apart, as far as a guest's memory cares. */
    const char *const *cpu_keys;
};

extern const struct arch arch;

/* Kernel arguments that an emulated guest needs besides the usual ones. */
const char *arch_emulation_arguments(void);
