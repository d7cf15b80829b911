#include "services/node/drivers/qemu.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/storage/store.h"
#include "lib/list.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "schemas/guest.h"
#include "services/node/drivers/control_socket.h"
#include "services/node/drivers/qemu_memory.h"
#include "services/node/drivers/qemu_qmp.h"
#include "services/node/host/arch.h"
#include "services/node/host/node.h"
#include "services/node/vm/vmm.h"

/* An emulated guest with more memory runs larger programs, so it caches more translated code. */
#define MEMORY_PER_TRANSLATION_CACHE 8
#define MAX_TRANSLATION_CACHE_MIB 256
/*
 * A named pipe in the shared directory, from which QEMU reads all that depends on the snapshot,
 * such as the VM's size. QEMU blocks on it before opening any other file, which is what allows it
 * to be prestarted.
 */
#define SHAPE_PIPE "shape"
#define LOAD_STATE TEXTS("-incoming", "file:" JAIL_SNAPSHOT "/" FILE_STATE)
#define MODULES_CONFIGURATION \
    "[drive \"modules\"]\n if = \"none\"\n format = \"raw\"\n read-only = \"on\"\n" \
    " file.locking = \"off\"\n file = \"" JAIL_VM "/" FILE_MODULES "\"\n" \
    "[device]\n driver = \"virtio-blk-device\"\n drive = \"modules\"\n"
/* The guest reports its free memory through this device. The balloon itself is never inflated. */
#define BALLOON_CONFIGURATION \
    "[device]\n driver = \"virtio-balloon-device\"\n free-page-reporting = \"on\"\n"

static void add_option(struct list *arguments, const char *option, const char *value)
{
    list_add_copies(arguments, TEXTS(option, value));
}

/*
 * Adds the options that describe all but the VM's size. A restore needs the same ones as the boot.
 */
static void describe_machine(struct list *arguments, const struct vm *vm)
{
    bool kvm = vm_uses_kvm(vm);
    char value[256];

    list_add_copies(arguments, TEXTS("-nodefaults", "-no-user-config", "-no-reboot"));
    add_option(arguments, "-sandbox",
               "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    add_option(arguments, "-L", "/firmware");
    add_option(arguments, "-display", "none");
    add_option(arguments, "-serial", "stdio");
    add_option(arguments, "-qmp", "unix:" JAIL_VM "/" VM_CONTROL ",server=on,wait=off");

    /* These two let device state that was saved on its own load as a migration. */
    add_option(arguments, "-machine",
               FORMAT(value, "%s,memory-backend=ram,suppress-vmdesc=on", arch.qemu_machine));
    add_option(arguments, "-global", "migration.send-configuration=off");
    /*
     * A restored guest need not announce its address. But with no rounds at all, QEMU frees a timer
     * that it uses when the guest resets the network device, as at a reboot, and crashes.
     */
    add_option(arguments, "-global", "migration.announce-rounds=1");

    add_option(arguments, "-cpu", kvm ? arch.kvm_cpu : arch.emulated_cpu);

    add_option(arguments, "-drive",
               FORMAT(value,
                      "id=disk,if=none,format=raw,cache=writeback,discard=unmap,file.locking=off,"
                      "throttling.bps-total=%ld,throttling.iops-total=%ld,file=" JAIL_VM
                      "/" FILE_DISK,
                      throttle_write_rate(THROTTLE_NONE), setting_integer(SETTING_DISK_IOPS)));
    add_option(arguments, "-netdev", FORMAT(value, "tap,id=net,fd=%d", JAIL_TAP_FD));
    add_option(arguments, "-global", "virtio-mmio.force-legacy=off");
    add_option(arguments, "-device", "virtio-blk-device,drive=disk");
    add_option(arguments, "-device", "virtio-net-device,netdev=net,mac=" GUEST_MAC);
    add_option(arguments, "-device", "virtio-rng-device");
    /* This comes last, so that a device that it adds leaves the others' addresses as they are. */
    add_option(arguments, "-readconfig", JAIL_VM "/" SHAPE_PIPE);
}

/* Launches QEMU with `more` as its last arguments. It then waits for send_shape. */
static int launch(struct vm *vm, enum vm_launch how, const char *const *more, struct error *err)
{
    AUTO_FREE char *pipe = vm_shared_path(vm, SHAPE_PIPE);
    AUTO_OWNING_LIST struct list arguments = {0};

    if (mkfifo(pipe, 0) < 0 || chmod(pipe, 0644) < 0)
        return fail_errno(err, "%s", pipe);
    describe_machine(&arguments, vm);
    list_add_copies(&arguments, more);
    return vm_launch(vm, how, list_array(&arguments), err);
}

static void configure_accelerator(const struct vm *vm, struct buffer *configuration)
{
    buffer_printf(configuration, "[accel]\n accel = \"%s\"\n", vm_uses_kvm(vm) ? "kvm" : "tcg");
    if (!vm_uses_kvm(vm))
        buffer_printf(
            configuration, " tb-size = \"%ld\"\n",
            MIN(vm->shape.memory_mib / MEMORY_PER_TRANSLATION_CACHE, MAX_TRANSLATION_CACHE_MIB));
}

/*
 * The memory file is mapped privately, so the guest's writes never reach it. The preloaded library
 * sees to that if the keeper has one, and services/qemu_preload says why QEMU is told otherwise.
 */
static void configure_size(const struct vm *vm, const char *memory_file,
                           struct buffer *configuration)
{
    buffer_printf(configuration,
                  "[smp-opts]\n cpus = \"%ld\"\n"
                  "[memory]\n size = \"%ldM\"\n"
                  "[object \"ram\"]\n qom-type = \"memory-backend-file\"\n size = \"%ldM\"\n"
                  " mem-path = \"%s\"\n%s",
                  vm->shape.vcpu, vm->shape.memory_mib, vm->shape.memory_mib, memory_file,
                  node.keeper->preloads_qemu
                      ? " share = \"on\"\n"
                      : " share = \"off\"\n readonly = \"on\"\n rom = \"off\"\n");
}

static int send_shape(struct vm *vm, const char *memory_file, struct error *err)
{
    AUTO_FREE char *path = vm_shared_path(vm, SHAPE_PIPE);
    AUTO_BUFFER struct buffer configuration = {0};
    AUTO_CLOSE int pipe = -1;
    int64_t deadline = deadline_in(CONTROL_TIMEOUT);

    while ((pipe = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
        if (errno != ENXIO || vm->end || now_ms() > deadline || fiber_sleep(1) < 0)
            return fail(err, EIO, "QEMU does not read its configuration");
    configure_accelerator(vm, &configuration);
    configure_size(vm, memory_file, &configuration);
    if (vm->machine->has_modules)
        buffer_printf(&configuration, MODULES_CONFIGURATION);
    if (vm->machine->has_balloon)
        buffer_printf(&configuration, BALLOON_CONFIGURATION);
    if (file_write_all(pipe, configuration.data, configuration.length, err) < 0 || unlink(path) < 0)
        return fail_errno(err, "%s", path);
    return 0;
}

static int qemu_boot(struct vm *vm, const char *kernel_arguments, struct error *err)
{
    /*
     * A booted guest maps a blank file as a restored one maps a snapshot, so both are captured
     * alike.
     */
    TRY(vm_create_shared_file(vm, FILE_MEMORY, MIB(vm->shape.memory_mib), err));
    TRY(launch(vm, VM_BOOT,
               TEXTS("-kernel", JAIL_BOOT "/vmlinux", "-initrd", JAIL_BOOT "/initramfs", "-append",
                     kernel_arguments),
               err));
    return send_shape(vm, JAIL_VM "/" FILE_MEMORY, err);
}

static int qemu_prestart(struct vm *vm, struct error *err)
{
    return launch(vm, VM_PRESTART, LOAD_STATE, err);
}

static int qemu_ping(struct vm *vm, int64_t timeout, struct error *err)
{
    return qmp_execute_within(vm, "query-status", NULL, timeout, err);
}

static int qemu_restore(struct vm *vm, struct error *err)
{
    TRY(vm->prestarted ? vm_attach_snapshot(vm, err) : launch(vm, VM_RESTORE, LOAD_STATE, err));
    TRY(send_shape(vm, JAIL_SNAPSHOT "/" FILE_MEMORY, err));
    /* Wait until QEMU has loaded the state, because it drops packets for the guest until then. */
    return qemu_ping(vm, CONTROL_TIMEOUT, err);
}

static int qemu_pause(struct vm *vm, struct error *err)
{
    return qmp_execute(vm, "stop", NULL, err);
}

static int qemu_resume(struct vm *vm, struct error *err)
{
    return qmp_execute(vm, "cont", NULL, err);
}

/* A migration would write all memory. This command saves only device state, and needs no Xen. */
static int qemu_capture(struct vm *vm, int memory, struct error *err)
{
    TRY(qmp_execute(vm, "xen-save-devices-state",
                    json_pack("{s:s,s:b}", "filename", JAIL_VM "/" FILE_STATE, "live", false),
                    err));
    return qemu_memory_copy_rest(vm, memory, err);
}

/* QEMU takes one limit for reads and writes together, or one for each. */
static int qemu_throttle(struct vm *vm, enum throttle throttle, struct error *err)
{
    json_int_t usual = throttle_write_rate(THROTTLE_NONE);
    json_int_t writes = throttle == THROTTLE_BLOCK ? 1 : throttle_write_rate(throttle);
    bool is_split = writes != usual;

    return qmp_execute(
        vm, "block_set_io_throttle",
        json_pack("{s:s,s:I,s:I,s:I,s:I,s:i,s:i}", "device", "disk", "bps", is_split ? 0 : usual,
                  "bps_rd", is_split ? usual : 0, "bps_wr", is_split ? writes : 0, "iops",
                  (json_int_t)setting_integer(SETTING_DISK_IOPS), "iops_rd", 0, "iops_wr", 0),
        err);
}

const struct driver qemu_driver = {
    .runtime = RUNTIME_QEMU,
    .boot = qemu_boot,
    .restore = qemu_restore,
    .prestart = qemu_prestart,
    .pause = qemu_pause,
    .resume = qemu_resume,
    .prepare = qemu_memory_copy,
    .capture = qemu_capture,
    .throttle = qemu_throttle,
    .flush_failure_is_permanent = true,
    .ping = qemu_ping,
};
