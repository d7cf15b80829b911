#include "services/node/runtime_selection.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/node/drivers/drivers.h"
#include "services/node/host/arch.h"
#include "services/node/host/boot_image.h"
#include "services/node/host/cpu.h"
#include "services/node/host/node.h"
#include "services/node/start/boot.h"

/* Under KVM the probe's guest is up in a fraction of a second, unless the host is very busy. */
#define QUICK_PROBE_TIMEOUT SECONDS(5)
#define PROBE_TIMEOUT SECONDS(30)
#define REQUIRED_PROBE_TIMEOUT MINUTES(1)
#define FAILURE_CACHE_SECONDS 900
#define KVM_WORKS "works"
#define FLAG_SIZE 32
/* Kept for the host's kernel and Berth's services. A small host keeps a quarter of its memory. */
#define HOST_MEMORY_MIB 1024
/*
 * VMMs get an eighth of the rest. That is what an emulator adds to a default guest; KVM adds less.
 */
#define VMM_MEMORY_DIVISOR 8

/* In order of preference. */
static const struct candidate {
    const char *name, *runtime, *accelerator, *needs;
} candidates[] = {
    {"Firecracker", RUNTIME_FIRECRACKER, ACCELERATOR_KVM,
     "firecracker 1.16.1 or later and its jailer"},
    {"QEMU with KVM", RUNTIME_QEMU, ACCELERATOR_KVM, "QEMU 8.2 or later"},
    {"emulated QEMU", RUNTIME_QEMU, ACCELERATOR_EMULATED, "QEMU 8.2 or later"},
};

static const char *build_of(const char *runtime, const char *const *builds)
{
    for (; *builds; builds++)
        if (text_after(text_after(*builds, runtime), "-"))
            return *builds;
    return NULL;
}

static bool is_set_to(enum setting setting, const char *value)
{
    return text_equal(setting_text(setting), value);
}

/* On some hosts /dev/kvm opens and creates VMs, but no guest runs. Only a boot shows that. */
static int boot_under_kvm(const struct machine *machine, int64_t timeout, struct error *err)
{
    AUTO_VM struct vm *vm =
        driver_new_vm(NULL, &(struct shape){.vcpu = 1, .memory_mib = 256, .disk_mib = 1}, machine);

    if (vm_boot(vm, NULL, (struct trace_context){0}, deadline_in(timeout), err) == 0)
        return 0;
    if (err->code == ETIMEDOUT)
        return fail(err, ETIMEDOUT, "no guest boots under KVM in %ld s", timeout / SECONDS(1));
    return fail_context(err, "no guest boots under KVM");
}

static void cache_result(const char *path, const char *boot_id, const char *result)
{
    AUTO_FREE char *printable = text_printable(result);
    AUTO_FREE char *line = xasprintf("%s %s\n", boot_id, printable);
    struct error err;

    if (file_replace(path, (struct bytes){line, strlen(line)}, 0644, &err) < 0)
        log_warning("%s", err.message);
}

static bool is_recent(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && time(NULL) < status.st_mtime + FAILURE_CACHE_SECONDS;
}

/*
 * Tests whether guests boot under KVM. A success is cached until the host restarts. A timeout may
 * only mean that the host is busy, so a short timeout is used, and its result cached, only if KVM
 * has never worked here and emulation is acceptable.
 */
static int probe_kvm(const struct machine *machine, struct error *err)
{
    AUTO_FREE char *boot_id = file_read_line("/proc/sys/kernel/random/boot_id") ?: xstrdup("?");
    AUTO_FREE char *path = xasprintf("%s/probes/%s", setting_text(SETTING_CACHE), machine->build);
    AUTO_FREE char *success =
        xasprintf(KVM_WORKS " with seccomp %s", setting_text(SETTING_FIRECRACKER_SECCOMP));
    AUTO_FREE char *cached = file_read_line(path);
    const char *since_boot = text_after(text_after(cached, boot_id), " ");
    bool has_worked = cached && text_after(strchr(cached, ' '), " " KVM_WORKS);
    bool kvm_is_required = is_set_to(SETTING_ACCELERATOR, ACCELERATOR_KVM) ||
                           is_set_to(SETTING_RUNTIME, RUNTIME_FIRECRACKER);
    bool quick = node.may_emulate && !kvm_is_required && !has_worked;

    if (text_equal(since_boot, success))
        return 0;
    if (quick && since_boot && is_recent(path))
        return fail(err, ETIMEDOUT, "%s", since_boot);

    int64_t timeout = quick             ? QUICK_PROBE_TIMEOUT
                      : kvm_is_required ? REQUIRED_PROBE_TIMEOUT
                                        : PROBE_TIMEOUT;
    int result = boot_under_kvm(machine, timeout, err);
    if (result == 0 || (result == -ETIMEDOUT && quick))
        cache_result(path, boot_id, result == 0 ? success : err->message);
    return result;
}

/* Makes the candidate the node's machine, or fails with the reason why it cannot be used. */
static int try_candidate(const struct candidate *candidate, struct error *err)
{
    bool kvm = text_equal(candidate->accelerator, ACCELERATOR_KVM);
    AUTO_FREE char *boot_image = boot_image_find();
    AUTO_FREE char *cpu = cpu_describe_host();
    struct machine machine = {
        .runtime = candidate->runtime,
        .accelerator = candidate->accelerator,
        .build = build_of(candidate->runtime, node.keeper->builds),
        .boot_image = boot_image,
        .cpu = kvm ? cpu : arch.emulated_cpu,
        .disk_flushes = true,
        .has_modules = true,
        .has_balloon = node.keeper->preloads_qemu || !text_equal(candidate->runtime, RUNTIME_QEMU),
    };

    if (!boot_image)
        die("there is no boot image; run berth cluster prepare, or set --boot-image");
    if (kvm && !node.keeper->kvm)
        return fail(err, ENODEV, "this host has no /dev/kvm");
    if (!machine.build)
        return fail(err, ENOENT, "it needs %s on PATH", candidate->needs);
    if (kvm)
        TRY(probe_kvm(&machine, err));
    else if (!node.may_emulate)
        return fail(
            err, EPERM,
            "emulation is no security boundary, so a stack that serves a network or a cluster "
            "needs --accelerator any (BERTH_ACCELERATOR=any) to allow it");
    node.machine = record_copy(MESSAGE_OF(machine, &machine));
    return 0;
}

/* Returns the setting that excludes a candidate, formatted in `flag`, or NULL if none does. */
static const char *ruled_out(const struct candidate *candidate, char flag[static FLAG_SIZE])
{
    if (!is_set_to(SETTING_RUNTIME, "auto") && !is_set_to(SETTING_RUNTIME, candidate->runtime))
        return text_format(flag, FLAG_SIZE, "--runtime %s", setting_text(SETTING_RUNTIME));
    if (!is_set_to(SETTING_ACCELERATOR, "auto") && !is_set_to(SETTING_ACCELERATOR, "any") &&
        !is_set_to(SETTING_ACCELERATOR, candidate->accelerator))
        return text_format(flag, FLAG_SIZE, "--accelerator %s", setting_text(SETTING_ACCELERATOR));
    return NULL;
}

static int64_t memory_for_guests(void)
{
    int64_t total = file_read_number("/proc/meminfo", "MemTotal:") / 1024;

    if (node.keeper->memory_limit_mib)
        total = MIN(total, node.keeper->memory_limit_mib);
    if (setting_given(SETTING_MEMORY_OVERCOMMIT))
        return (int64_t)((double)total * setting_ratio(SETTING_MEMORY_OVERCOMMIT));

    int64_t for_vms = total - MIN(HOST_MEMORY_MIB, total / 4);
    return for_vms - for_vms / VMM_MEMORY_DIVISOR;
}

int runtime_choose(struct error *err)
{
    AUTO_BUFFER struct buffer reason = {0};

    node.may_emulate = is_set_to(SETTING_ACCELERATOR, "any") ||
                       is_set_to(SETTING_ACCELERATOR, ACCELERATOR_EMULATED);
    node.memory_mib = memory_for_guests();
    for (size_t i = 0; i < COUNT(candidates); i++) {
        char flag[FLAG_SIZE];

        if (ruled_out(&candidates[i], flag))
            error_set(err, ENOTSUP, "%s rules it out", flag);
        else if (try_candidate(&candidates[i], err) == 0)
            break;
        buffer_printf(&reason, "%snot %s: %s", reason.length ? "; " : "", candidates[i].name,
                      err->message);
    }
    /* The reason may quote a console, and must fit on one line of the log. */
    node.runtime_reason = text_printable(reason.data ?: "a guest boots in Firecracker under KVM");
    if (!node.machine)
        return fail(err, ENOTSUP, "no runtime can be used: %s", node.runtime_reason);
    if (setting_given(SETTING_NETWORK_BANDWIDTH) && text_equal(node.machine->runtime, RUNTIME_QEMU))
        log_warning("--network-bandwidth has no effect, since guests run in QEMU");
    if (text_equal(node.machine->accelerator, ACCELERATOR_EMULATED))
        log_warning("guests are emulated (%s): they compute slowly, and QEMU does not treat "
                    "emulation as a security boundary",
                    node.runtime_reason);
    else
        log_info("guests run in %s (%s)", node.machine->runtime, node.runtime_reason);
    return 0;
}
