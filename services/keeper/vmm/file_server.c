#include "services/keeper/vmm/file_server.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/keeper/jail/jail.h"

#define FUSE_DEVICE "/dev/fuse"
#define SERVER_PROGRAM "berth-lazyfs"
/* From a VM's directory. */
#define READ_SOCKET_PATH "../../" STORE_READ_SOCKET

bool file_server_is_possible(void)
{
    AUTO_CLOSE int device = open(FUSE_DEVICE, O_RDWR | O_CLOEXEC);

    return device >= 0;
}

static int make_mount(int device, int *mount_fd, struct error *err)
{
    const char *const options[][2] = {
        {"fd", DECIMAL(device)}, {"rootmode", "40000"}, {"user_id", "0"}, {"group_id", "0"}};
    AUTO_CLOSE int context = fsopen("fuse", FSOPEN_CLOEXEC);

    for (size_t i = 0; i < COUNT(options); i++)
        if (context < 0 ||
            fsconfig(context, FSCONFIG_SET_STRING, options[i][0], options[i][1], 0) < 0)
            return fail_errno(err, "configure a FUSE mount");
    /* Only the VMM's jail will have the mount. */
    if (fsconfig(context, FSCONFIG_SET_FLAG, "allow_other", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
        (*mount_fd = fsmount(context, FSMOUNT_CLOEXEC, JAIL_DATA_MOUNT_FLAGS)) < 0)
        return fail_errno(err, "make a FUSE mount");
    return 0;
}

/* The program is opened first, because the node's user may be unable to reach its directory. */
static int exec_server(const struct keeper_launch *request, int device, struct error *err)
{
    const char *const *argv = TEXTS(SERVER_PROGRAM, READ_SOCKET_PATH, request->lazy_snapshot_id);
    AUTO_FREE char *path = program_sibling(SERVER_PROGRAM);
    AUTO_CLOSE int program = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int directory = -1;
    uid_t user = setting_integer(SETTING_NODE_UID);

    if (program < 0)
        return fail_errno(err, "%s", path);
    TRY(jail_open_vm_directory(request->vm_id, ".", &directory, err));
    program_reset_signals();
    if (setsid() < 0 || fchdir(directory) < 0 || dup2(device, STDIN_FILENO) < 0 ||
        close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return fail_errno(err, "prepare " SERVER_PROGRAM);
    TRY(program_drop_privileges(user, user, err));
    fexecve(program, (char **)argv, (char *[]){NULL});
    return fail_errno(err, "run %s", path);
}

int file_server_start(const struct keeper_launch *request, pid_t *pid, int *mount_fd,
                      struct error *err)
{
    AUTO_CLOSE int device = open(FUSE_DEVICE, O_RDWR | O_CLOEXEC);

    if (device < 0)
        return fail_errno(err, FUSE_DEVICE);
    TRY(make_mount(device, mount_fd, err));
    if ((*pid = fork()) < 0)
        return fail_errno(err, "fork");
    if (*pid == 0) {
        exec_server(request, device, err);
        log_error("%s", err->message);
        _exit(EXIT_FAILURE);
    }
    return 0;
}
