/* Everything in the node service that depends on the host's CPU architecture. */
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
    /* The features that may differ between CPUs of one model, and that a guest may depend on. */
    const char *const *cpu_features;
};

extern const struct arch arch;

/* Returns the extra kernel arguments that an emulated guest needs. */
const char *arch_emulation_arguments(void);
