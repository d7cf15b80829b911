#include "services/node/drivers/firecracker.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/map.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "schemas/guest.h"
#include "services/node/drivers/control_socket.h"
#include "services/node/drivers/firecracker_api.h"
#include "services/node/drivers/firecracker_diff.h"
#include "services/node/host/arch.h"
#include "services/node/host/node.h"
#include "services/node/vm/vmm.h"

#define DRIVE "disk"
#define MODULES_DRIVE "modules"
#define INTERFACE "net"
/* In instructions. A filter that allows everything has under ten, and a real one over a hundred. */
#define MIN_FILTER_LENGTH 32

static int put(struct vm *vm, const char *path, json_t *body, struct error *err)
{
    return firecracker_call(vm, (struct firecracker_request){"PUT", path, body}, err);
}

static int patch(struct vm *vm, const char *path, json_t *body, struct error *err)
{
    return firecracker_call(vm, (struct firecracker_request){"PATCH", path, body}, err);
}

/* The thread that emulates the devices answers this request, so it shows whether that one hangs. */
static int firecracker_ping(struct vm *vm, int64_t timeout, struct error *err)
{
    return firecracker_call(vm, (struct firecracker_request){"GET", "/", .timeout = timeout}, err);
}

/*
 * Debug builds, and those for glibc, install a filter that allows everything. The thread that
 * serves the API shows which kind a build has, before any guest has run.
 */
static int check_seccomp(struct vm *vm, struct error *err)
{
    static struct map checked_builds;
    AUTO_RECORD const struct done *length = NULL;
    const char *build = vm->machine->build;

    if (text_equal(setting_text(SETTING_FIRECRACKER_SECCOMP), "optional") ||
        map_get(&checked_builds, build))
        return 0;
    TRY(firecracker_ping(vm, CONTROL_TIMEOUT, err));
    if (keeper_request((struct keeper_call){KEEPER_NODE_SOCKET,
                                            MESSAGE(keeper_seccomp, vm->id.text), TYPE(done),
                                            &length},
                       err) < 0)
        return fail_context(
            err, "check the seccomp filter of %s (--firecracker-seccomp optional skips this)",
            build);
    if (length->count < MIN_FILTER_LENGTH)
        return fail(err, EPERM,
                    "the build %s has an empty seccomp filter; use an official release, or "
                    "allow it with --firecracker-seccomp optional",
                    build);
    map_put(&checked_builds, build, &checked_builds);
    return 0;
}

static int launch(struct vm *vm, enum vm_launch how, struct error *err)
{
    const char *control = JAIL_VM "/" VM_CONTROL;

    TRY(vm_create_shared_file(vm, FILE_DIFF, 0, err));
    /*
     * Log only errors, because the log shares the console and a guest can cause warnings at will.
     */
    TRY(vm_launch(vm, how, TEXTS("--api-sock", control, "--level", "Error"), err));
    return check_seccomp(vm, err);
}

/* Returns a rate limiter's token bucket. A size of zero means no limit. */
static json_t *bucket(int64_t per_second)
{
    return json_pack("{s:I,s:I}", "size", (json_int_t)per_second, "refill_time",
                     (json_int_t)SECONDS(1));
}

static json_t *bandwidth(enum setting setting)
{
    return bucket(setting_text(setting) ? setting_bytes(setting) : 0);
}

/*
 * Blocking limits requests rather than bytes. A request larger than the byte bucket would start a
 * wait that no later change of the limits could end.
 */
static int firecracker_throttle(struct vm *vm, enum throttle throttle, struct error *err)
{
    json_t *requests = throttle == THROTTLE_BLOCK ? json_pack("{s:i,s:I}", "size", 1, "refill_time",
                                                              (json_int_t)MINUTES(60))
                                                  : bucket(setting_integer(SETTING_DISK_IOPS));

    return patch(vm, "/drives/" DRIVE,
                 json_pack("{s:s,s:{s:o,s:o}}", "drive_id", DRIVE, "rate_limiter", "bandwidth",
                           bucket(throttle_write_rate(throttle)), "ops", requests),
                 err);
}

/* A snapshot restores the limits that it was captured with, so even unused limits must be set. */
static int limit_rates(struct vm *vm, struct error *err)
{
    TRY(firecracker_throttle(vm, THROTTLE_NONE, err));
    return patch(vm, "/network-interfaces/" INTERFACE,
                 json_pack("{s:s,s:{s:o},s:{s:o}}", "iface_id", INTERFACE, "rx_rate_limiter",
                           "bandwidth", bandwidth(SETTING_NETWORK_BANDWIDTH), "tx_rate_limiter",
                           "bandwidth", bandwidth(SETTING_NETWORK_BANDWIDTH)),
                 err);
}

static int add_devices(struct vm *vm, struct error *err)
{
    TRY(put(vm, "/drives/" DRIVE,
            json_pack("{s:s,s:s,s:b,s:s}", "drive_id", DRIVE, "path_on_host", JAIL_VM "/" FILE_DISK,
                      "is_root_device", false, "cache_type", "Writeback"),
            err));
    TRY(put(vm, "/drives/" MODULES_DRIVE,
            json_pack("{s:s,s:s,s:b,s:b}", "drive_id", MODULES_DRIVE, "path_on_host",
                      JAIL_VM "/" FILE_MODULES, "is_root_device", false, "is_read_only", true),
            err));
    TRY(put(vm, "/network-interfaces/" INTERFACE,
            json_pack("{s:s,s:s,s:s}", "iface_id", INTERFACE, "host_dev_name", TAP_NAME,
                      "guest_mac", GUEST_MAC),
            err));
    /* The guest reports its free memory through this device. The balloon is never inflated. */
    TRY(put(vm, "/balloon",
            json_pack("{s:i,s:b,s:b}", "amount_mib", 0, "deflate_on_oom", true,
                      "free_page_reporting", true),
            err));
    return put(vm, "/entropy", json_object(), err);
}

static int firecracker_boot(struct vm *vm, const char *kernel_arguments, struct error *err)
{
    TRY(launch(vm, VM_BOOT, err));
    TRY(put(vm, "/machine-config",
            json_pack("{s:I,s:I,s:b}", "vcpu_count", (json_int_t)vm->shape.vcpu, "mem_size_mib",
                      (json_int_t)vm->shape.memory_mib, "track_dirty_pages", true),
            err));
    TRY(put(vm, "/cpu-config", json_loads(arch.firecracker_cpu, 0, NULL), err));
    TRY(put(vm, "/boot-source",
            json_pack("{s:s,s:s,s:s}", "kernel_image_path", JAIL_BOOT "/vmlinux", "initrd_path",
                      JAIL_BOOT "/initramfs", "boot_args", kernel_arguments),
            err));
    TRY(add_devices(vm, err));
    TRY(put(vm, "/actions", json_pack("{s:s}", "action_type", "InstanceStart"), err));
    return limit_rates(vm, err);
}

static int firecracker_pause(struct vm *vm, struct error *err)
{
    return patch(vm, "/vm", json_pack("{s:s}", "state", "Paused"), err);
}

static int firecracker_resume(struct vm *vm, struct error *err)
{
    return patch(vm, "/vm", json_pack("{s:s}", "state", "Resumed"), err);
}

/*
 * A guest that booted with a drive that has no flush command never sends one, even after a restore.
 * It assumes that each completed write is durable, so the host must make that true.
 */
static int make_disk_synchronous(const struct vm *vm, struct error *err)
{
    AUTO_FREE char *path = vm_shared_path(vm, FILE_DISK);
    AUTO_CLOSE int disk = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    int flags;

    if (disk < 0 || ioctl(disk, FS_IOC_GETFLAGS, &flags) < 0 ||
        ioctl(disk, FS_IOC_SETFLAGS, &(int){flags | FS_SYNC_FL}) < 0)
        return fail_errno(err, "make %s synchronous", path);
    return 0;
}

/* Firecracker maps the snapshot's memory file privately, so the guest cannot change it. */
static int firecracker_restore(struct vm *vm, struct error *err)
{
    if (!vm->machine->disk_flushes)
        TRY(make_disk_synchronous(vm, err));
    TRY(launch(vm, VM_RESTORE, err));
    TRY(put(vm, "/snapshot/load",
            json_pack("{s:s,s:{s:s,s:s},s:b}", "snapshot_path", JAIL_SNAPSHOT "/" FILE_STATE,
                      "mem_backend", "backend_type", "File", "backend_path",
                      JAIL_SNAPSHOT "/" FILE_MEMORY, "track_dirty_pages", true),
            err));
    TRY(limit_rates(vm, err));
    return firecracker_resume(vm, err);
}

static int firecracker_capture(struct vm *vm, int memory UNUSED, struct error *err)
{
    json_t *body =
        json_pack("{s:s,s:s,s:s}", "snapshot_type", vm->all_pages ? "Full" : "Diff",
                  "snapshot_path", JAIL_VM "/" FILE_STATE, "mem_file_path", JAIL_VM "/" FILE_DIFF);

    return firecracker_call(
        vm,
        (struct firecracker_request){"PUT", "/snapshot/create", body, .timeout = CAPTURE_TIMEOUT},
        err);
}

const struct driver firecracker_driver = {
    .runtime = RUNTIME_FIRECRACKER,
    .restores_cpuid = true,
    .writes_freed_memory = true,
    .boot = firecracker_boot,
    .restore = firecracker_restore,
    .pause = firecracker_pause,
    .resume = firecracker_resume,
    .prepare = diff_prepare,
    .capture = firecracker_capture,
    .finish = diff_apply,
    .throttle = firecracker_throttle,
    .ping = firecracker_ping,
};
