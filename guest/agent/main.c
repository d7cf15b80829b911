/*
 * The guest agent, which is the host's only way into a VM. It boots the guest as PID 1, and stays
 * PID 1 unless the guest has systemd. server.c lists the requests that it serves. Its folders are:
 *
 *   process/  running commands, and keeping their output
 *   files/    reading, writing and watching files
 *   system/   booting, users, the network, and updating the guest after a restore
 *   trust/    making programs trust the gateway's certificate authority
 */
#include <linux/reboot.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>

#include "guest/agent/process/cgroup.h"
#include "guest/agent/process/process.h"
#include "guest/agent/server.h"
#include "guest/agent/system/boot.h"
#include "guest/agent/system/shutdown.h"
#include "guest/agent/system/systemd.h"
#include "guest/agent/system/usage.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "schemas/guest.h"

/*
 * If PID 1 simply exited, the kernel's panic would push the error off the console's last lines. The
 * kernel prints this text on the console, which tells the host that it is not an ordinary reboot.
 */
static void reboot_after_failure(void)
{
    tcdrain(STDERR_FILENO);
    syscall(SYS_reboot, LINUX_REBOOT_MAGIC1, LINUX_REBOOT_MAGIC2, LINUX_REBOOT_CMD_RESTART2,
            "the agent has failed");
}

/* Does not return if systemd takes over. */
static int boot(struct error *err)
{
    atexit(reboot_after_failure);
    TRY(boot_devices(err));
    if (getenv(PROBE_ARGUMENT))
        return 0;
    TRY(boot_disk(err));
    if (file_exists(SYSTEMD_MARKER)) {
        shutdown_unlink_commands();
        if (systemd_exec(err) < 0)
            log_warning("booting without systemd: %s", err->message);
    }
    TRY(cgroups_set_up(NULL, err));
    return shutdown_set_up(err);
}

int main(int argc, char **argv)
{
    struct error err;

    if (getpid() != 1 && !systemd_runs_agent())
        return shutdown_command(argc, argv);
    /* Keep freed memory, because faulting it in again is slow in a guest. */
    mallopt(M_TRIM_THRESHOLD, MIB(4));
    mallopt(M_MMAP_THRESHOLD, MIB(1));
    umask(022);
    if ((systemd_runs_agent() ? cgroups_set_up(SYSTEMD_AGENT_UNIT, &err) : boot(&err)) < 0)
        die("%s", err.message);

    setrlimit(RLIMIT_NOFILE, &(struct rlimit){65536, 1048576});
    signal(SIGPIPE, SIG_IGN);
    if (processes_set_up(&err) < 0 || server_start(&err) < 0)
        die("%s", err.message);
    usage_start();
    loop_run();
}
