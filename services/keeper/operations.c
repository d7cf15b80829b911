#include "services/keeper/operations.h"

#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "common/keeper_client.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "schemas/codec/frame.h"
#include "services/keeper/drain.h"
#include "services/keeper/jail/cgroup.h"
#include "services/keeper/jail/divert.h"
#include "services/keeper/jail/network.h"
#include "services/keeper/jail/seccomp.h"
#include "services/keeper/vmm/file_server.h"
#include "services/keeper/vmm/lease.h"
#include "services/keeper/vmm/vmm.h"

#define REQUEST_TIMEOUT SECONDS(10)

/*
 * A request that is being handled. The reply is `done`, unless the handler fails or puts a frame in
 * `reply`.
 */
struct call {
    int connection;
    const void *request;
    struct buffer reply;
    struct passed_fds fds; /* sent with the reply */
};

struct operation {
    const struct record_type *(*request_type)(void);
    int (*handle)(struct call *call, struct error *err);
};

/* A socket that only one service's user can open, and the operations that it allows. */
struct endpoint {
    const char *socket;
    enum setting owner;
    const struct operation *operations;
};

static int handle_describe(struct call *call, struct error *err UNUSED)
{
    AUTO_LIST struct list ids = {0};
    struct vmm *vmm;
    struct stat device;
    bool kvm = stat("/dev/kvm", &device) == 0 && S_ISCHR(device.st_mode);

    MAP_EACH (&vmms, vmm)
        list_add(&ids, vmm->id.text);
    frame_encode(&call->reply,
                 MESSAGE(keeper_description, .builds = list_array(&vmm_builds), .kvm = kvm,
                         .vm_ids = list_array(&ids), .leaving = drain_is_requested(),
                         .memory_limit_mib = cgroups_memory_limit_mib(), .preloads_qemu = true,
                         .fuse = file_server_is_possible()));
    return 0;
}

static int handle_lease(struct call *call, struct error *err UNUSED)
{
    const struct keeper_lease *lease = call->request;

    lease_extend(lease->tenure, lease->end_ms);
    if (lease->vacated)
        drain_mark_complete();
    frame_encode(&call->reply, MESSAGE(keeper_status, drain_is_requested()));
    return 0;
}

static int handle_vacate(struct call *call, struct error *err)
{
    const struct keeper_vacate *request = call->request;
    AUTO_WATCH struct event *hangup = fiber_cancel_on_hangup(call->connection);

    return drain_node(deadline_in(request->patience_ms), err);
}

static int handle_launch(struct call *call, struct error *err)
{
    return vmm_launch(call->request, err);
}

static int handle_furnish(struct call *call, struct error *err)
{
    return vmm_attach_snapshot(call->request, err);
}

static int handle_socket(struct call *call, struct error *err)
{
    const struct keeper_socket *request = call->request;
    struct vmm *vmm;
    int fd;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    TRY(network_socket(vmm->network, SOCK_STREAM, 0, &fd, err));
    passed_fds_add(&call->fds, fd);
    return 0;
}

static int handle_memory(struct call *call, struct error *err)
{
    const struct keeper_memory *request = call->request;
    struct vmm *vmm;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    for (const char *const *name = TEXTS("maps", "pagemap", "mem"); *name; name++) {
        int fd;

        TRY(vmm_open_proc(vmm, *name, &fd, err));
        passed_fds_add(&call->fds, fd);
    }

    AUTO_CLOSE int process = pidfd_open(vmm->pid, 0);
    int tracker = pidfd_getfd(process, JAIL_WRITE_TRACKER_FD, 0);
    if (tracker >= 0)
        passed_fds_add(&call->fds, tracker);
    return 0;
}

static int handle_cpu(struct call *call, struct error *err)
{
    const struct keeper_cpu *request = call->request;
    struct vmm *vmm;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    frame_encode(&call->reply, MESSAGE(done, program_cpu_us(vmm->pid)));
    return 0;
}

static int64_t read_proc_number(pid_t pid, const char *file, const char *key)
{
    char path[64];

    return MAX(file_read_number(FORMAT(path, "/proc/%d/%s", pid, file), key), 0);
}

static int handle_usage(struct call *call, struct error *err)
{
    const struct keeper_usage *request = call->request;
    struct stat disk = {0};
    struct vmm *vmm;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    /* The guest believes that its disk has data which it does not. Only a reboot fixes that. */
    if (disk_watch_check(&vmm->disk, vmm->id.text)) {
        vmm_kill_with_reason(vmm,
                             "was killed, since the host had failed to write to the guest's disk");
        return fail(err, EUCLEAN, "the host has failed to write to the guest's disk");
    }
    fstat(vmm->disk.fd, &disk);
    frame_encode(&call->reply,
                 MESSAGE(vm_usage,
                         .memory_bytes = KIB(read_proc_number(vmm->pid, "status", "RssAnon:") +
                                             read_proc_number(vmm->pid, "status", "VmSwap:")),
                         .written_bytes = read_proc_number(vmm->pid, "io", "write_bytes:") +
                                          read_proc_number(vmm->file_server, "io", "write_bytes:"),
                         .disk_bytes = disk.st_blocks * S_BLKSIZE));
    return 0;
}

static int handle_seccomp(struct call *call, struct error *err)
{
    const struct keeper_seccomp *request = call->request;
    struct vmm *vmm;
    int length;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    TRY(seccomp_filter_length(vmm->pid, &length, err));
    frame_encode(&call->reply, MESSAGE(done, length));
    return 0;
}

static int await_end(struct call *call, const char *vm_id, struct error *err)
{
    struct vmm *vmm;

    /* The VMM is looked up again after each wait, because another request may destroy it. */
    while ((vmm = map_get(&vmms, vm_id)) && !vmm->cause)
        if (condition_wait(&vmm->ended, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the client has disconnected");
    frame_encode(&call->reply,
                 MESSAGE(keeper_ended, .cause = vmm ? vmm->cause : "is gone",
                         .console = vmm ? console_tail(&vmm->console) : "", .with_keeper = !vmm));
    return 0;
}

static int handle_wait(struct call *call, struct error *err)
{
    AUTO_WATCH struct event *hangup = fiber_cancel_on_hangup(call->connection);

    return await_end(call, ((const struct keeper_wait *)call->request)->vm_id, err);
}

static int handle_kill(struct call *call, struct error *err)
{
    const struct keeper_kill *request = call->request;
    struct vmm *vmm;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    vmm_kill_with_reason(vmm, request->cause);
    return 0;
}

static int handle_destroy(struct call *call, struct error *err)
{
    const struct keeper_destroy *request = call->request;

    vmm_kill(map_get(&vmms, request->vm_id));
    TRY(await_end(call, request->vm_id, err));
    vmm_free(map_get(&vmms, request->vm_id));
    return 0;
}

static int handle_divert(struct call *call, struct error *err)
{
    const struct keeper_divert *request = call->request;
    struct vmm *vmm;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    return divert_guest_traffic(vmm->network, &call->fds, err);
}

static const struct operation node_operations[] = {
    {keeper_describe_type, handle_describe}, {keeper_launch_type, handle_launch},
    {keeper_socket_type, handle_socket},     {keeper_memory_type, handle_memory},
    {keeper_wait_type, handle_wait},         {keeper_kill_type, handle_kill},
    {keeper_destroy_type, handle_destroy},   {keeper_lease_type, handle_lease},
    {keeper_vacate_type, handle_vacate},     {keeper_furnish_type, handle_furnish},
    {keeper_cpu_type, handle_cpu},           {keeper_usage_type, handle_usage},
    {keeper_seccomp_type, handle_seccomp},   {0},
};

static const struct operation gateway_operations[] = {
    {keeper_divert_type, handle_divert},
    {0},
};

static struct endpoint endpoints[] = {
    {KEEPER_NODE_SOCKET, SETTING_NODE_UID, node_operations},
    {KEEPER_GATEWAY_SOCKET, SETTING_GATEWAY_UID, gateway_operations},
};

static int receive_and_dispatch(const struct endpoint *endpoint, struct call *call,
                                struct error *err)
{
    AUTO_BUFFER struct buffer packet = {0};
    AUTO_RECORD void *request = NULL;

    TRY(socket_receive_packet(call->connection, &packet, NULL, deadline_in(REQUEST_TIMEOUT), err));
    TRY(frame_decode(buffer_bytes(&packet), &request, err));
    buffer_done(&packet);
    call->request = request;
    for (const struct operation *operation = endpoint->operations; operation->request_type;
         operation++)
        if (operation->request_type() == record_type_of(request))
            return operation->handle(call, err);
    return fail(err, EPERM, "%s is not allowed on this socket", record_type_of(request)->name);
}

static void serve_connection(int connection, void *endpoint)
{
    struct call call = {.connection = connection};
    struct error err;

    if (receive_and_dispatch(endpoint, &call, &err) < 0)
        frame_encode(&call.reply, MESSAGE(failure, .code = err.code, .message = err.message));
    else if (call.reply.length == 0)
        frame_encode(&call.reply, MESSAGE(done));
    if (socket_send_packet(connection, buffer_bytes(&call.reply), &call.fds, &err) < 0 &&
        err.code != EPIPE)
        log_warning("%s", err.message);
    buffer_done(&call.reply);
    passed_fds_done(&call.fds);
    close(connection);
}

static void serve_endpoint(void *argument)
{
    struct endpoint *endpoint = argument;
    AUTO_FREE char *path = xasprintf("%s/%s", setting_text(SETTING_STATE), endpoint->socket);
    uid_t owner = setting_integer(endpoint->owner);
    struct error err;
    mode_t mask = umask(077);
    int listener = -1;
    int result = socket_listen_unix(path, SOCK_SEQPACKET, &listener, &err);

    umask(mask);
    if (result < 0)
        die("%s", err.message);
    if (chown(path, owner, owner) < 0)
        die("%s: %m", path);
    socket_serve(listener, serve_connection, endpoint);
}

void operations_serve(void)
{
    for (size_t i = 0; i < COUNT(endpoints); i++)
        fiber_spawn(serve_endpoint, &endpoints[i]);
}
