#include "cli/supervisor/child.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

/* Keeps the one capability that listening below port 1024 takes. */
static int become_listener(const struct member *member, struct error *err)
{
    uint32_t kept = CAP_TO_MASK(CAP_NET_BIND_SERVICE);
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{kept, kept, kept}};

    prctl(PR_SET_KEEPCAPS, 1);
    TRY(program_drop_privileges(member->uid, member->gid, err));
    if (syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, sets) <
            0 ||
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_BIND_SERVICE, 0, 0) < 0)
        return fail_errno(err, "keep the right to listen on port %s", setting_text(SETTING_PORT));
    return 0;
}

pid_t member_start(const struct member *member)
{
    pid_t supervisor = getpid(), child = fork();
    struct error err;

    if (child != 0)
        return child;
    program_reset_signals();
    program_raise_fd_limit();
    if (member->uid != ROOT &&
        (member->needs_low_port ? become_listener(member, &err)
                                : program_drop_privileges(member->uid, member->gid, &err)) < 0)
        die("%s", err.message);
    prctl(PR_SET_PDEATHSIG, member->stop_signal);
    if (getppid() == supervisor)
        execve(member->argv.items[0], (char **)member->argv.items,
               (char **)member->environment.items);
    die("run %s: %m", member->name);
}

struct member *member_new(const char *name, uid_t uid, gid_t gid, int stop_signal,
                          const char *const *argv)
{
    struct member *member = NEW(struct member);

    *member = (struct member){name, .uid = uid, .gid = gid, .stop_signal = stop_signal};
    member->heartbeats = -1;
    member->timeout_ms = setting_milliseconds(SETTING_WATCHDOG_TIMEOUT);
    list_add_copies(&member->argv, argv);
    for (const char *const *inherited = TEXTS("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"); *inherited;
         inherited++)
        list_add_format(&member->environment, "%s=%s", *inherited, getenv(*inherited) ?: "");
    return member;
}

void member_set(struct member *member, enum setting setting, const char *value)
{
    if (value)
        list_add_format(&member->environment, "%s=%s", setting_rows[setting].variable, value);
}

void member_free(struct member **member)
{
    list_done_owning(&(*member)->argv);
    list_done_owning(&(*member)->environment);
    free(*member);
}
