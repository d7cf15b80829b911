#include "services/keeper/vmm/vmm.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/net/stream.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/keeper/jail/cgroup.h"
#include "services/keeper/jail/jail.h"
#include "services/keeper/vmm/file_server.h"
#include "services/keeper/vmm/lease.h"
#include "services/keeper/vmm/namespace_init.h"

struct map vmms;
struct list vmm_builds;

static int copy_builds(struct error *err)
{
    AUTO_FREE char *recipe = program_data("recipes/vmm");
    AUTO_FREE char *directory = xasprintf("%s/" VMMS_DIRECTORY, setting_text(SETTING_STATE));
    AUTO_BUFFER struct buffer names = {0};

    TRY(program_run(TEXTS(recipe, directory), &names, err));
    for (char *rest = names.data, *name; (name = strsep(&rest, "\n")) && *name;)
        list_add(&vmm_builds, xstrdup(name));
    return 0;
}

int vmms_set_up(struct error *err)
{
    TRY(copy_builds(err));
    return namespace_init_start(err);
}

/* If `paused_by_init`, `vmm->stopped` may be out of date, so the signal is sent regardless. */
static void enforce_lease(struct vmm *vmm, int64_t time_ms, bool paused_by_init)
{
    bool must_stop = !lease_allows(vmm->tenure.text, time_ms);

    if (!vmm->pid || (must_stop == vmm->stopped && !paused_by_init))
        return;
    kill(vmm->pid, must_stop ? SIGSTOP : SIGCONT);
    if (must_stop != vmm->stopped)
        log_warning("%s %s", vmm->id.text,
                    must_stop ? "is paused, since the node's lease has expired" : "runs again");
    vmm->stopped = must_stop;
}

void vmms_enforce_lease_loop(void *argument UNUSED)
{
    for (;;) {
        bool paused_by_init = namespace_init_has_paused_vmms();
        int64_t time_ms = boot_ms();
        struct vmm *vmm;

        MAP_EACH (&vmms, vmm)
            enforce_lease(vmm, time_ms, paused_by_init);
        lease_wait_for_change(time_ms);
    }
}

/* A guest that halts leaves its VMM running, and on Firecracker so does one that powers off. */
static void kill_halted(void *vmm)
{
    vmm_kill(vmm);
}

/* A VMM cannot go on without its files. The server also exits, with success, after the VMM does. */
static void supervise_file_server(void *argument)
{
    struct vmm *vmm = argument;
    int status;
    bool succeeded = program_wait(vmm->file_server, NO_DEADLINE, &status) == 0 && status == 0;

    vmm->file_server = 0;
    if (!succeeded && !vmm->is_killed)
        vmm_kill_with_reason(vmm, "was killed, since the server of its files had ended");
}

/* Waits for the VMM to exit, releases what it used, and records why it ended. */
static void supervise(void *argument)
{
    struct vmm *vmm = argument;
    struct fiber *console_reader = fiber_start(console_read_loop, &vmm->console);
    struct fiber *server = vmm->file_server ? fiber_start(supervise_file_server, vmm) : NULL;
    int status;
    bool reaped = program_wait(vmm->pid, NO_DEADLINE, &status) == 0;
    const char *known_cause = cgroup_ran_out_of_memory(vmm->id.text)
                                  ? "was killed for passing its memory limit"
                                  : vmm->kill_reason;
    char *cause = known_cause || !reaped ? xstrdup(known_cause ?: "could not be waited for")
                                         : program_describe_exit(status);

    vmm->pid = 0;
    release_fd(&vmm->network);
    /* The VM has not ended while its file server could still write to its disk. */
    vmm_kill(vmm);
    fiber_join(server);
    disk_watch_stop(&vmm->disk, vmm->id.text);
    fiber_stop(console_reader);
    cgroup_remove(vmm->id.text);
    vmm->cause = cause;
    condition_broadcast(&vmm->ended);
}

/* Runs in the child. Writes any failure to `error_pipe`, which a successful exec closes. */
static _Noreturn void become_vmm(const struct keeper_launch *request, int lazy_mount, int console,
                                 int error_pipe)
{
    int dev_null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct error err;

    program_reset_signals();
    if (setsid() < 0 || dup2(dev_null, STDIN_FILENO) < 0 || dup2(console, STDOUT_FILENO) < 0 ||
        dup2(console, STDERR_FILENO) < 0)
        error_set_errno(&err, errno, "connect the console");
    else
        jail_exec(request, lazy_mount, &err);
    dprintf(error_pipe, "%s", err.message);
    _exit(EXIT_FAILURE);
}

static int fork_vmm(const struct keeper_launch *request, int error_pipe, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(err, "pipe");

    AUTO_CLOSE int console = ends[0];
    AUTO_CLOSE int child_console = ends[1];
    AUTO_CLOSE int lazy_mount = -1;
    pid_t file_server = 0;
    if (request->lazy_snapshot_id)
        TRY(file_server_start(request, &file_server, &lazy_mount, err));

    pid_t pid = fork();
    if (pid == 0)
        become_vmm(request, lazy_mount, child_console, error_pipe);
    if (pid < 0) {
        error_set_errno(err, errno, "fork");
        if (file_server && kill(file_server, SIGKILL) == 0)
            waitpid(file_server, NULL, 0);
        return failed(err);
    }

    struct vmm *vmm = NEW(struct vmm);
    *vmm = (struct vmm){
        .id = id_copy(request->vm_id), .pid = pid, .file_server = file_server, .network = -1};
    vmm->console = (struct console){.fd = take_fd(&console), .on_halt = kill_halted, .owner = vmm};
    vmm->tenure = id_copy(request->tenure);
    vmm->awaits_snapshot =
        !request->snapshot_id && !request->lazy_snapshot_id && !request->boot_image;
    disk_watch_start(&vmm->disk, vmm->id.text);
    map_put(&vmms, vmm->id.text, vmm);
    lease_extend(request->tenure, request->lease_end_ms);
    fiber_spawn(supervise, vmm);
    return 0;
}

int vmm_launch(const struct keeper_launch *request, struct error *err)
{
    int ends[2];

    if (map_get(&vmms, request->vm_id))
        return fail(err, EEXIST, "VM %s has been launched already", request->vm_id);
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(err, "pipe");

    AUTO_STREAM struct stream *error_pipe = stream_new(ends[0]);
    int forked = fork_vmm(request, ends[1], err);
    close(ends[1]);
    TRY(forked);
    if (stream_read_more(error_pipe, err) == 0)
        return fail(err, EIO, "%s", error_pipe->input.data);

    /* If the VMM has already exited, keeper_wait will report why. */
    struct vmm *vmm = map_get(&vmms, request->vm_id);
    if (vmm && vmm->pid)
        vmm_open_proc(vmm, "ns/net", &vmm->network, err);
    return 0;
}

int vmm_attach_snapshot(const struct keeper_furnish *request, struct error *err)
{
    struct vmm *vmm;
    int ends[2];

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    if (!vmm->awaits_snapshot)
        return fail(err, EEXIST, "VM %s already has a snapshot or a boot image", request->vm_id);
    vmm->awaits_snapshot = false;
    release_fd(&vmm->disk.fd);
    disk_watch_start(&vmm->disk, vmm->id.text);
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(err, "pipe");

    AUTO_STREAM struct stream *error_pipe = stream_new(ends[0]);
    AUTO_CLOSE int child_end = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(err, "fork");
    if (pid == 0) {
        if (jail_attach_snapshot(vmm->pid, request, err) == 0)
            _exit(EXIT_SUCCESS);
        dprintf(child_end, "%s", err->message);
        _exit(EXIT_FAILURE);
    }
    release_fd(&child_end);

    int status;
    if (program_wait(pid, NO_DEADLINE, &status) == 0 && status == 0)
        return 0;
    return fail(err, EIO, "%s",
                stream_read_more(error_pipe, err) == 0 ? error_pipe->input.data
                                                       : "the helper was killed");
}

int vmm_find_running(const char *vm_id, struct vmm **vmm, struct error *err)
{
    *vmm = map_get(&vmms, vm_id);
    return *vmm && (*vmm)->network >= 0 ? 0 : fail(err, ESRCH, "VM %s is not running", vm_id);
}

int vmm_open_proc(const struct vmm *vmm, const char *name, int *fd, struct error *err)
{
    char path[64];

    *fd = open(FORMAT(path, "/proc/%d/%s", vmm->pid, name), O_RDONLY | O_CLOEXEC);
    return *fd < 0 ? fail_errno(err, "%s", path) : 0;
}

void vmm_kill(struct vmm *vmm)
{
    if (!vmm)
        return;
    vmm->is_killed = true;
    if (vmm->pid)
        kill(vmm->pid, SIGKILL);
    /* A VMM that is waiting for its file server cannot exit until that has. */
    if (vmm->file_server)
        kill(vmm->file_server, SIGKILL);
}

void vmm_kill_with_reason(struct vmm *vmm, const char *reason)
{
    if (!vmm->kill_reason)
        vmm->kill_reason = xstrdup(reason);
    vmm_kill(vmm);
}

void vmm_free(struct vmm *vmm)
{
    if (!vmm)
        return;
    map_remove(&vmms, vmm->id.text);
    console_done(&vmm->console);
    free(vmm->kill_reason);
    free(vmm->cause);
    free(vmm);
}
