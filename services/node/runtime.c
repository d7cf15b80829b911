#include "services/node/runtime.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/alloc.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/settings.h"
#include "lib/text.h"
#include "services/node/arch.h"
#include "services/node/boot_image.h"
#include "services/node/node.h"
#include "services/node/start.h"

/* Under KVM the probe's guest is up in a fraction of this. */
#define PROBE_PATIENCE SECONDS(5)
#define INSISTENT_PATIENCE MINUTES(1)
/* The host may only have been busy. */
#define FAILURE_KEPT_SECONDS 900
#define KVM_WORKS "works"
#define FLAG_SIZE 32

/* Best first. */
static const struct candidate {
    const char *name, *runtime, *accelerator, *needs;
} candidates[] = {
    {"Firecracker", "firecracker", "kvm", "firecracker 1.16.1 or later and its jailer"},
    {"QEMU with KVM", "qemu", "kvm", "QEMU 8.2 or later"},
    {"emulated QEMU", "qemu", "emulated", "QEMU 8.2 or later"},
};

static const char *build_of(const char *runtime, const char *const *builds)
{
    for (; *builds; builds++)
        if (text_after(text_after(*builds, runtime), "-"))
            return *builds;
    return NULL;
}

static char *describe_host_cpu(void)
{
    AUTO_FCLOSE FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
    AUTO_FREE char *line = NULL;
    struct buffer description = {0};

    for (size_t capacity = 0; cpuinfo && getline(&line, &capacity, cpuinfo) > 1;)
        for (const char *const *key = arch.cpu_keys; *key; key++)
            if (text_after(line, *key) && strchr(line, ':'))
                buffer_printf(&description, "%s%s", description.length ? "/" : "",
                              strtok(strchr(line, ':') + 1, " \n"));
    return buffer_take_text(&description);
}

/* /dev/kvm may open, and make a VM, on a host where no guest runs: only a boot tells. */
static int boot_under_kvm(const struct machine *machine, int64_t patience, struct error *err)
{
    AUTO_VM struct vm *vm =
        vm_new(NULL, &(struct shape){.vcpu = 1, .memory_mib = 256, .disk_mib = 1}, machine);

    if (vm_boot(vm, NULL, (struct lineage){0}, deadline_in(patience), err) == 0)
        return 0;
    if (err->code == ETIMEDOUT)
        return fail(err, ENOTSUP, "no guest boots under KVM in %ld s", patience / SECONDS(1));
    return fail_context(err, "no guest boots under KVM");
}

/*
 * The answer is kept in the cache until the host restarts, or for a while if it is no. An operator
 * who insists on KVM is not refused on the strength of an old answer, or of a hasty one.
 */
static int probe_kvm(const struct machine *machine, bool insisting, struct error *err)
{
    AUTO_FREE char *boot_id = file_read_line("/proc/sys/kernel/random/boot_id");
    AUTO_FREE char *path = xasprintf("%s/probes/%s", setting_text(SETTING_CACHE), machine->build);
    AUTO_FREE char *remembered = file_read_line(path);
    const char *verdict = text_after(text_after(remembered, boot_id ?: "?"), " ");
    struct error unsaved;
    struct stat status;

    if (text_equal(verdict, KVM_WORKS))
        return 0;
    if (verdict && !insisting && stat(path, &status) == 0 &&
        time(NULL) < status.st_mtime + FAILURE_KEPT_SECONDS)
        return fail(err, ENOTSUP, "%s", verdict);

    int result = boot_under_kvm(machine, insisting ? INSISTENT_PATIENCE : PROBE_PATIENCE, err);
    AUTO_FREE char *outcome = text_printable(result == 0 ? KVM_WORKS : err->message);
    AUTO_FREE char *line = xasprintf("%s %s\n", boot_id, outcome);
    if (file_replace(path, (struct bytes){line, strlen(line)}, 0644, &unsaved) < 0)
        log_warning("%s", unsaved.message);
    return result;
}

static bool is_set_to(enum setting setting, const char *value)
{
    return text_equal(setting_text(setting), value);
}

/* Makes the candidate the node's machine, or says why it cannot be. */
static int try_candidate(const struct candidate *candidate, const struct keeper_description *keeper,
                         struct error *err)
{
    bool kvm = text_equal(candidate->accelerator, "kvm");
    AUTO_FREE char *cpu = describe_host_cpu();
    AUTO_FREE char *boot_image = boot_image_find();
    struct machine machine = {candidate->runtime,
                              candidate->accelerator,
                              build_of(candidate->runtime, keeper->builds),
                              boot_image,
                              kvm ? cpu : arch.emulated_cpu,
                              .disk_flushes = true};

    if (!boot_image)
        die("there is no boot image; run berth cluster prepare, or set --boot-image");
    if (kvm && !keeper->kvm)
        return fail(err, ENODEV, "this host has no /dev/kvm");
    if (!machine.build)
        return fail(err, ENOENT, "it needs %s on PATH", candidate->needs);
    if (kvm)
        TRY(probe_kvm(&machine,
                      is_set_to(SETTING_ACCELERATOR, "kvm") ||
                          is_set_to(SETTING_RUNTIME, "firecracker"),
                      err));
    node.machine = record_copy(MESSAGE_OF(machine, &machine));
    return 0;
}

/* The setting that rules a candidate out, or NULL. */
static const char *ruled_out(const struct candidate *candidate, char flag[static FLAG_SIZE])
{
    if (!is_set_to(SETTING_RUNTIME, "auto") && !is_set_to(SETTING_RUNTIME, candidate->runtime))
        return text_format(flag, FLAG_SIZE, "--runtime %s", setting_text(SETTING_RUNTIME));
    if (!is_set_to(SETTING_ACCELERATOR, "auto") &&
        !is_set_to(SETTING_ACCELERATOR, candidate->accelerator))
        return text_format(flag, FLAG_SIZE, "--accelerator %s", setting_text(SETTING_ACCELERATOR));
    return NULL;
}

int runtime_choose(const struct keeper_description *keeper, struct error *err)
{
    AUTO_BUFFER struct buffer reason = {0};

    for (size_t i = 0; i < COUNT(candidates); i++) {
        char flag[FLAG_SIZE];

        if (ruled_out(&candidates[i], flag))
            error_set(err, ENOTSUP, "%s rules it out", flag);
        else if (try_candidate(&candidates[i], keeper, err) == 0)
            break;
        buffer_printf(&reason, "%snot %s: %s", reason.length ? "; " : "", candidates[i].name,
                      err->message);
    }
    /* It may quote a console, and must fit one line of the log. */
    node.runtime_reason = text_printable(reason.data ?: "a guest boots in Firecracker under KVM");
    if (!node.machine)
        return fail(err, ENOTSUP, "no runtime can be used: %s", node.runtime_reason);
    if (text_equal(node.machine->accelerator, "emulated"))
        log_warning("guests are emulated (%s): they compute slowly, and QEMU does not treat "
                    "emulation as a security boundary",
                    node.runtime_reason);
    else
        log_info("guests run in %s (%s)", node.machine->runtime, node.runtime_reason);
    return 0;
}
