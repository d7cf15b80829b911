/*
 * The keeper is the only part of a node that runs as root. It is not on the bus, and performs only
 * the operations listed in operations.c. Requests contain names, never paths. A VMM's arguments are
 * passed only to a program that has already dropped its privileges inside its jail.
 */
#include <event2/event.h>
#include <signal.h>

#include "common/keeper_client.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/heartbeat.h"
#include "lib/service/settings.h"
#include "services/keeper/drain.h"
#include "services/keeper/jail/cgroup.h"
#include "services/keeper/operations.h"
#include "services/keeper/store_image.h"
#include "services/keeper/vmm/namespace_init.h"
#include "services/keeper/vmm/vmm.h"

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
    sigset_t stop_signals;

    settings_parse(PROGRAM_KEEPER, &usage, options, argc, argv);
    if (geteuid() != 0)
        die("the keeper must run as root");
    if (probe_only)
        return probe();
    cgroups_remove_all();
    if (sweep_only)
        return EXIT_SUCCESS;

    AUTO_FREE char *run_directory = xasprintf("%s/run", setting_text(SETTING_STATE));
    signal(SIGPIPE, SIG_IGN);
    program_raise_fd_limit();
    /* Block these until the script that copies the VMMs has finished, or it would outlive us. */
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);
    if (directory_make(run_directory, 0755, &err) < 0 || cgroups_set_up(&err) < 0 ||
        vmms_set_up(&err) < 0)
        die("%s", err.message);
    fiber_spawn(store_image_resize_loop, NULL);
    operations_serve();
    fiber_spawn(vmms_enforce_lease_loop, NULL);
    fiber_spawn(heartbeat_loop, NULL);

    AUTO_WATCH struct event *terminate = evsignal_new(loop_base(), SIGTERM, on_signal, NULL);
    AUTO_WATCH struct event *interrupt = evsignal_new(loop_base(), SIGINT, on_signal, NULL);
    evsignal_add(terminate, NULL);
    evsignal_add(interrupt, NULL);
    sigprocmask(SIG_UNBLOCK, &stop_signals, NULL);
    loop_run();
    namespace_init_kill();
    cgroups_remove_all();
    return EXIT_SUCCESS;
}
