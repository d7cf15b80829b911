#include "services/node/runtime.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/settings.h"
#include "lib/text.h"
#include "services/node/arch.h"
#include "services/node/node.h"
#include "services/node/vm.h"

/* Under KVM the probe's guest is up in a fraction of this. */
#define PROBE_PATIENCE SECONDS(5)
#define KVM_WORKS "works"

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
static int boot_under_kvm(const struct machine *machine, struct error *err)
{
    AUTO_VM struct vm *vm =
        vm_new(NULL, &(struct shape){.vcpu = 1, .memory_mib = 256, .disk_mib = 1}, machine);

    if (vm_boot(vm, NULL, (struct lineage){0}, deadline_in(PROBE_PATIENCE), err) == 0)
        return 0;
    return fail_context(err, "no guest boots under KVM");
}

/* The answer is kept in the cache until the host restarts. */
static int probe_kvm(const struct machine *machine, struct error *err)
{
    AUTO_FREE char *boot_id = file_read_line("/proc/sys/kernel/random/boot_id");
    AUTO_FREE char *path = xasprintf("%s/probes/%s", setting_text(SETTING_CACHE), machine->build);
    AUTO_FREE char *remembered = file_read_line(path);
    const char *verdict = text_after(text_after(remembered, boot_id ?: "?"), " ");
    struct error unsaved;

    if (verdict)
        return text_equal(verdict, KVM_WORKS) ? 0 : fail(err, ENOTSUP, "%s", verdict);

    int result = boot_under_kvm(machine, err);
    AUTO_FREE char *line = xasprintf("%s %s\n", boot_id, result == 0 ? KVM_WORKS : err->message);
    if (file_replace(path, (struct bytes){line, strlen(line)}, 0644, &unsaved) < 0)
        log_warning("%s", unsaved.message);
    return result;
}

int runtime_choose(const char *const *builds, struct error *err)
{
    const char *accelerator = setting_text(SETTING_ACCELERATOR);
    AUTO_FREE char *cpu = describe_host_cpu();
    struct machine machine = {"qemu", "kvm", build_of("qemu", builds),
                              setting_required(SETTING_BOOT_IMAGE), cpu};

    if (!machine.build)
        return fail(err, ENOENT,
                    "QEMU 8.2 or later is missing; install it, or run scripts/quickstart");
    if (text_equal(accelerator, "emulated") || probe_kvm(&machine, err) < 0) {
        if (text_equal(accelerator, "kvm"))
            return fail_context(err, "--accelerator kvm refuses emulation");
        machine.accelerator = "emulated";
        machine.cpu = arch.emulated_cpu;
        log_warning("guests are emulated (%s): they compute slowly, and QEMU does not treat "
                    "emulation as a security boundary",
                    text_equal(accelerator, "emulated") ? "as asked" : err->message);
    }
    node.machine = record_copy(MESSAGE_OF(machine, &machine));
    return 0;
}
