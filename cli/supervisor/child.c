#include "cli/supervisor/child.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

/* Drops privileges, but keeps the capability that is needed to listen on a port below 1024. */
static int drop_privileges_except_bind(const struct child *child, struct error *err)
{
    uint32_t kept = CAP_TO_MASK(CAP_NET_BIND_SERVICE);
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{kept, kept, kept}};

    prctl(PR_SET_KEEPCAPS, 1);
    TRY(program_drop_privileges(child->uid, child->gid, err));
    if (syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, sets) <
            0 ||
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_BIND_SERVICE, 0, 0) < 0)
        return fail_errno(err, "keep the right to listen on port %s", setting_text(SETTING_PORT));
    return 0;
}

static int drop_privileges(const struct child *child, struct error *err)
{
    if (child->uid == ROOT)
        return 0;
    if (child->needs_low_port)
        return drop_privileges_except_bind(child, err);
    return program_drop_privileges(child->uid, child->gid, err);
}

static _Noreturn void execute(const struct child *child, pid_t supervisor)
{
    struct error err;

    program_reset_signals();
    program_raise_fd_limit();
    if (drop_privileges(child, &err) < 0)
        die("%s", err.message);
    prctl(PR_SET_PDEATHSIG, child->stop_signal);
    /* If the supervisor died before that call, the signal would never come. */
    if (getppid() == supervisor)
        execve(child->argv.items[0], (char **)child->argv.items, (char **)child->environment.items);
    die("run %s: %m", child->name);
}

int child_start(const struct child *child, pid_t *pid, struct error *err)
{
    pid_t supervisor = getpid();

    *pid = fork();
    if (*pid == 0)
        execute(child, supervisor);
    return *pid < 0 ? fail_errno(err, "fork") : 0;
}

struct child *child_new(const char *name, uid_t uid, gid_t gid, int stop_signal,
                        const char *const *argv)
{
    struct child *child = NEW(struct child);

    *child = (struct child){name, .uid = uid, .gid = gid, .stop_signal = stop_signal};
    child->heartbeat_socket = -1;
    child->timeout_ms = setting_milliseconds(SETTING_WATCHDOG_TIMEOUT);
    list_add_copies(&child->argv, argv);
    for (const char *const *inherited = TEXTS("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"); *inherited;
         inherited++)
        list_add_format(&child->environment, "%s=%s", *inherited, getenv(*inherited) ?: "");
    return child;
}

void child_set_setting(struct child *child, enum setting setting, const char *value)
{
    if (value)
        list_add_format(&child->environment, "%s=%s", setting_rows[setting].variable, value);
}

void child_free(struct child **child)
{
    list_done_owning(&(*child)->argv);
    list_done_owning(&(*child)->environment);
    free(*child);
}
