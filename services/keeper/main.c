/*
 * The keeper: the node runtime's privileged half. It is off the bus, and does only what the tables
 * here list, for the one service that may open each socket. A request gives names, never paths, and
 * a VMM's arguments reach nothing but a program that has already lost root inside its jail.
 */
#include <event2/event.h>
#include <signal.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/heartbeat.h"
#include "lib/service/settings.h"
#include "schemas/codec/frame.h"
#include "services/keeper/drain.h"
#include "services/keeper/jail/cgroup.h"
#include "services/keeper/jail/divert.h"
#include "services/keeper/operations.h"
#include "services/keeper/vmm/disk_watch.h"
#include "services/keeper/vmm/lease.h"
#include "services/keeper/vmm/vmm.h"

#define REQUEST_TIMEOUT SECONDS(10)

struct operation {
    const struct record_type *(*request)(void);
    int (*perform)(struct call *call, struct error *err);
};

struct door {
    const char *socket;
    enum setting owner;
    const struct operation *operations;
};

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

static struct door doors[] = {
    {KEEPER_NODE_SOCKET, SETTING_NODE_UID, node_operations},
    {KEEPER_GATEWAY_SOCKET, SETTING_GATEWAY_UID, gateway_operations},
};

static int perform(const struct door *door, struct call *call, struct error *err)
{
    AUTO_BUFFER struct buffer packet = {0};
    AUTO_RECORD void *request = NULL;

    TRY(socket_receive_packet(call->connection, &packet, NULL, deadline_in(REQUEST_TIMEOUT), err));
    TRY(frame_decode(buffer_bytes(&packet), &request, err));
    buffer_done(&packet);
    call->request = request;
    for (const struct operation *operation = door->operations; operation->request; operation++)
        if (operation->request() == record_type_of(request))
            return operation->perform(call, err);
    return fail(err, EPERM, "%s is not allowed on this socket", record_type_of(request)->name);
}

static void serve(int connection, void *door)
{
    struct call call = {.connection = connection};
    struct error err;

    if (perform(door, &call, &err) < 0)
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

static void keep_door(void *argument)
{
    struct door *door = argument;
    AUTO_FREE char *path = xasprintf("%s/%s", setting_text(SETTING_STATE), door->socket);
    uid_t owner = setting_integer(door->owner);
    struct error err;
    mode_t mask = umask(077);
    int listener = -1;
    int result = socket_listen_unix(path, SOCK_SEQPACKET, &listener, &err);

    umask(mask);
    if (result < 0 || (chown(path, owner, owner) < 0 && fail_errno(&err, "%s", path)))
        die("%s", err.message);
    socket_serve(listener, serve, door);
}

static void drain_and_stop(void *argument UNUSED)
{
    struct error err;

    if (vmms.count > 0 &&
        drain_node(deadline_in(setting_milliseconds(SETTING_STOP_TIMEOUT)), &err) < 0)
        log_error("%s; those that are left lose their processes, and keep their disks",
                  err.message);
    loop_stop();
}

static void on_signal(evutil_socket_t number, short what UNUSED, void *argument UNUSED)
{
    if (number == SIGTERM)
        fiber_spawn(drain_and_stop, NULL);
    else
        loop_stop();
}

static int probe(void)
{
    struct error err;

    if (keeper_request((struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_describe),
                                            TYPE(keeper_description)},
                       &err) < 0)
        die("%s", err.message);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    bool sweep_only = false, probe_only = false;
    const struct usage usage = {
        "berth-keeper [OPTIONS]",
        "Runs a node's VMMs, each in a jail. They end when it does, so on SIGTERM it first\n"
        "waits for their sandboxes to be suspended. SIGINT stops it at once."};
    const struct option_row options[] = {
        {"sweep", .flag = &sweep_only,
         .help = "Remove what a keeper that was killed left behind, and end"},
        {"probe", .flag = &probe_only,
         .help = "Exit with 0 if the keeper of this state directory answers"},
        {0},
    };
    struct error err;
    sigset_t stops;

    settings_parse(PROGRAM_KEEPER, &usage, options, argc, argv);
    if (geteuid() != 0)
        die("the keeper must run as root");
    if (probe_only)
        return probe();
    cgroups_remove_all();
    if (sweep_only)
        return EXIT_SUCCESS;

    AUTO_FREE char *run = xasprintf("%s/run", setting_text(SETTING_STATE));
    signal(SIGPIPE, SIG_IGN);
    program_raise_fd_limit();
    /* Held off until the recipe that copies VMMs has ended, which would otherwise run on. */
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    if (directory_make(run, 0755, &err) < 0 || cgroups_set_up(&err) < 0 || vmms_set_up(&err) < 0)
        die("%s", err.message);
    for (size_t i = 0; i < COUNT(doors); i++)
        fiber_spawn(keep_door, &doors[i]);
    fiber_spawn(vmms_enforce_lease_loop, NULL);
    fiber_spawn(heartbeat_run, NULL);

    AUTO_WATCH struct event *terminate = evsignal_new(loop_base(), SIGTERM, on_signal, NULL);
    AUTO_WATCH struct event *interrupt = evsignal_new(loop_base(), SIGINT, on_signal, NULL);
    evsignal_add(terminate, NULL);
    evsignal_add(interrupt, NULL);
    sigprocmask(SIG_UNBLOCK, &stops, NULL);
    loop_run();
    vmms_kill_all();
    cgroups_remove_all();
    return EXIT_SUCCESS;
}
