#include "cli/stack/host_advice.h"

#include <glob.h>
#include <mntent.h>
#include <string.h>

#include "lib/os/file.h"
#include "lib/text.h"

#define CGROUPS "/sys/fs/cgroup"
#define CPUS "/sys/devices/system/cpu"

static bool file_starts_with(const char *path, const char *text)
{
    AUTO_FREE char *line = file_read_line(path);

    return text_after(line, text) != NULL;
}

static bool file_contains(const char *path, const char *text)
{
    AUTO_BUFFER struct buffer content = {0};
    struct error err;

    return file_read(path, KIB(64), &content, &err) == 0 && content.data &&
           strstr(content.data, text);
}

static bool smt_is_off(void)
{
    return !file_starts_with(CPUS "/smt/active", "1");
}

static bool ksm_is_off(void)
{
    return !file_starts_with("/sys/kernel/mm/ksm/run", "1");
}

static bool swap_is_off(void)
{
    return !file_contains("/proc/swaps", "\n/");
}

static bool vulnerabilities_are_mitigated(void)
{
    AUTO(globfree) glob_t files = {0};

    glob(CPUS "/vulnerabilities/*", 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        if (file_contains(files.gl_pathv[i], "Vulnerable"))
            return false;
    return files.gl_pathc > 0;
}

static bool memory_has_ecc(void)
{
    return file_exists("/sys/devices/system/edac/mc/mc0");
}

static bool cgroups_are_v2(void)
{
    return file_exists(CGROUPS "/cgroup.controllers");
}

static bool cgroups_use_favordynmods(void)
{
    AUTO_FCLOSE FILE *mounts = fopen("/proc/self/mounts", "re");

    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        if (text_after(mount->mnt_dir, CGROUPS) && hasmntopt(mount, "favordynmods"))
            return true;
    return false;
}

static bool console_is_quiet(void)
{
    return file_starts_with("/proc/sys/kernel/printk", "1\t");
}

const struct advice host_advice[] = {
    {"SMT is off", smt_is_off, "tenants that share a core can spy on each other; boot with nosmt"},
    {"same-page merging is off", ksm_is_off,
     "it lets a guest learn about other guests' memory; write 0 to /sys/kernel/mm/ksm/run"},
    {"swap is off", swap_is_off, "guests' memory could be written to disk; run sudo swapoff -a"},
    {"the CPU's flaws are mitigated", vulnerabilities_are_mitigated,
     "see " CPUS "/vulnerabilities, and update the microcode and the kernel"},
    {"memory has ECC", memory_has_ecc,
     "the kernel reports no ECC; to resist Rowhammer, use memory with ECC and TRR"},
    {"cgroups are version 2", cgroups_are_v2,
     "version 1 slows restores; boot with systemd.unified_cgroup_hierarchy=1"},
    {"cgroups favor changes", cgroups_use_favordynmods,
     "otherwise VMs start more slowly; with version 2 run sudo mount -o "
     "remount,favordynmods " CGROUPS},
    {"the kernel's console is quiet", console_is_quiet,
     "console messages delay the start of each VM; boot with quiet loglevel=1"},
    {0},
};
