/* All that depends on the host's architecture. */
#pragma once

#include <stdint.h>

struct arch {
    const char *qemu_machine;
    /* QEMU's CPU models and Firecracker's CPU template. None offers nested virtualization. */
    const char *emulated_cpu, *kvm_cpu, *firecracker_cpu;
    const char *console;
    /* The lines of /proc/cpuinfo that give a CPU's model, and the one that lists its features. */
    const char *const *cpu_keys;
    const char *cpu_features_key;
    /* Those that one machine of a model may have and another lack, and a guest cannot do without.
     */
    const char *const *cpu_features;
};

extern const struct arch arch;

/* Kernel arguments that an emulated guest needs besides the usual ones. */
const char *arch_emulation_arguments(void);
