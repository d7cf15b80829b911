#include "cli/supervisor/mount_namespace.h"

#include <sched.h>
#include <sys/mount.h>

#include "cli/supervisor/state_directory.h"
#include "cli/supervisor/store.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

static int bind_mount(const char *directory, const char *target, struct error *err)
{
    TRY(directory_make(target, 0755, err));
    if (mount(directory, target, NULL, MS_BIND | MS_REC, NULL) < 0)
        return fail_errno(err, "mount %s", directory);
    return 0;
}

int mount_namespace_enter(struct error *err)
{
    AUTO_FREE char *bin = program_sibling("");
    AUTO_FREE char *data = program_data("");

    TRY(directory_make(MOUNT_ROOT, 0755, err));
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("tmpfs", MOUNT_ROOT, "tmpfs", 0, "size=4k,mode=755") < 0)
        return fail_errno(err, "make a mount namespace, which in a container needs CAP_SYS_ADMIN");
    TRY(bind_mount(setting_text(SETTING_STATE), MOUNTED_STATE, err));
    TRY(bind_mount(setting_text(SETTING_CACHE), MOUNTED_CACHE, err));
    TRY(bind_mount(bin, MOUNTED_BIN, err));
    TRY(bind_mount(data, MOUNTED_DATA, err));
    setting_override(SETTING_STATE, MOUNTED_STATE);
    setting_override(SETTING_CACHE, MOUNTED_CACHE);
    return chdir("/") < 0 ? fail_errno(err, "/") : store_mount(err);
}

void mount_namespace_leave(void)
{
    umount(MOUNTED_STATE "/" STATE_STORE);
}
