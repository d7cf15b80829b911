#include "guest/agent/system/systemd.h"

#include <fcntl.h>
#include <libgen.h>

#include "guest/agent/system/modules.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/text.h"

#define UNITS "/run/systemd/system"
#define UNIT_FILE UNITS "/" SYSTEMD_AGENT_UNIT
#define JOURNALS "/var/log/journal"

static const struct {
    const char *target, *name;
} links[] = {
    /* The agent starts with every target that a boot can end in. */
    {UNIT_FILE, UNITS "/sysinit.target.wants/" SYSTEMD_AGENT_UNIT},
    {UNIT_FILE, UNITS "/rescue.target.wants/" SYSTEMD_AGENT_UNIT},
    {UNIT_FILE, UNITS "/emergency.target.wants/" SYSTEMD_AGENT_UNIT},
    /* Nobody can log in on the console. */
    {"/dev/null", UNITS "/getty.target"},
    /* Files in /tmp are on the disk, and outlast a boot, as they do without systemd. */
    {"/dev/null", UNITS "/tmp.mount"},
    {"/dev/null", "/run/tmpfiles.d/tmp.conf"},
    {MODULES_DIRECTORY "/logind.conf", "/run/systemd/logind.conf.d/berth.conf"},
    {MODULES_DIRECTORY "/wait-for-systemd", BOOT_WAIT_SCRIPT},
};

/* The copies are in memory, so that the agent can be restarted while the disks are slow. */
static int install_unit(struct error *err)
{
    for (size_t i = 0; i < COUNT(links); i++) {
        AUTO_FREE char *path = xstrdup(links[i].name);

        TRY(directory_make(dirname(path), 0755, err));
        if (symlink(links[i].target, links[i].name) < 0 && errno != EEXIST)
            return fail_errno(err, "link %s", links[i].name);
    }
    TRY(program_run(TEXTS(BUSYBOX, "cp", MODULES_DIRECTORY "/" SYSTEMD_AGENT_UNIT, UNIT_FILE), NULL,
                    err));
    return program_run(TEXTS(BUSYBOX, "cp", "/proc/1/exe", SYSTEMD_AGENT), NULL, err);
}

static char *read_machine_id(void)
{
    AUTO_FREE char *id = file_read_line(MACHINE_ID_FILE);

    return text_made_of(id, HEX_DIGITS, MACHINE_ID_LENGTH) ? TAKE(id) : NULL;
}

int systemd_exec(struct error *err)
{
    AUTO_FREE char *machine_id = read_machine_id();

    if (access(SYSTEMD_PROGRAM, X_OK) < 0)
        return fail_errno(err, SYSTEMD_PROGRAM);
    /* Unless the file is empty or valid, systemd starts a first boot, which asks questions. */
    if (!machine_id)
        TRY(file_replace(MACHINE_ID_FILE, (struct bytes){"", 0}, 0644, err));
    TRY(install_unit(err));
    execl(SYSTEMD_PROGRAM, SYSTEMD_PROGRAM, NULL);
    return fail_errno(err, "run " SYSTEMD_PROGRAM);
}

bool systemd_runs_agent(void)
{
    return text_equal(program_invocation_name, SYSTEMD_AGENT);
}

/*
 * journalctl reads only the directory that is named after the machine's id, and journald goes on
 * writing to the one that it opened at boot.
 */
int systemd_link_journal(const char *new_machine_id, struct error *err)
{
    AUTO_FREE char *old_id = systemd_runs_agent() ? read_machine_id() : NULL;
    char path[PATH_MAX], directory[PATH_MAX];

    if (!old_id || !realpath(FORMAT(path, JOURNALS "/%s", old_id), directory))
        return 0;
    if (symlink(directory, FORMAT(path, JOURNALS "/%s", new_machine_id)) < 0 && errno != EEXIST)
        return fail_errno(err, "%s", path);
    return 0;
}
