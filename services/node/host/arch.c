#include "services/node/host/arch.h"

#include "lib/async/fiber.h"
#include "lib/list.h"
#include "lib/text.h"

#ifndef __x86_64__
#error "Berth runs on x86_64 only"
#endif

#define CALIBRATION_MS 20

const struct arch arch = {
    /* The kernel has no use for a PIT, and would leave it ticking as the firmware set it. */
    .qemu_machine = "microvm,acpi=on,pcie=off,usb=off,pit=off",
    /* x86-64-v2, which binary wheels assume. Without `arat` an idle guest keeps a timer ticking. */
    .emulated_cpu = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,+rdrand,+arat,-svm",
    .kvm_cpu = "host,-vmx,-svm",
    /* VMX is bit 5 of ECX in the first of these CPUID leaves, and SVM bit 2 in the second. */
    .firecracker_cpu = "{\"cpuid_modifiers\": ["
                       " {\"leaf\": \"0x1\", \"subleaf\": \"0x0\", \"flags\": 0,"
                       "  \"modifiers\": [{\"register\": \"ecx\", \"bitmap\": \"0b0xxxxx\"}]},"
                       " {\"leaf\": \"0x80000001\", \"subleaf\": \"0x0\", \"flags\": 0,"
                       "  \"modifiers\": [{\"register\": \"ecx\", \"bitmap\": \"0b0xx\"}]}]}",
    .console = "ttyS0",
    .cpu_keys = TEXTS("vendor_id", "cpu family", "model\t"),
    .cpu_features_key = "flags",
    /*
     * Instructions, register state, paging modes and speculation controls, which vary with the
     * stepping, the firmware and the host's kernel. Left out are those that updates withdraw while
     * their instructions go on working: hle, rtm, mpx, rdrand and rdseed.
     */
    .cpu_features =
        TEXTS("aes", "pclmulqdq", "sha_ni", "gfni", "vaes", "vpclmulqdq", "bmi1", "bmi2", "adx",
              "fma", "f16c", "avx", "avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16",
              "avx512_fp16", "amx_tile", "clwb", "clflushopt", "rdpid", "serialize", "waitpkg",
              "fsgsbase", "xsave", "xsaves", "pku", "smap", "smep", "pcid", "invpcid", "la57",
              "pdpe1gb", "ibrs", "ibpb", "stibp", "ssbd"),
};

/* An emulated guest reads the host's TSC, but cannot calibrate it if the host is busy. */
const char *arch_emulation_arguments(void)
{
    static char arguments[128];

    if (!*arguments) {
        int64_t began = now_us();
        uint64_t first = __builtin_ia32_rdtsc();

        fiber_sleep(CALIBRATION_MS);
        uint64_t khz = (__builtin_ia32_rdtsc() - first) * 1000 / (now_us() - began);
        FORMAT(arguments, "tsc=reliable tsc_early_khz=%lu no_timer_check mitigations=off", khz);
    }
    return arguments;
}
