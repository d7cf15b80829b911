#include "lib/service/service.h"

#include <event2/event.h>
#include <signal.h>

#include "lib/async/fiber.h"
#include "lib/os/program.h"
#include "lib/service/health.h"
#include "lib/service/heartbeat.h"
#include "lib/text.h"

/* This is NULL in a build without AddressSanitizer. */
__attribute__((weak)) void __lsan_do_leak_check(void);

static void exit_now(int number UNUSED)
{
    _exit(EXIT_SUCCESS);
}

/* Runs on the event loop, because a signal handler might have interrupted malloc. */
static void exit_after_leak_check(evutil_socket_t number, short what UNUSED, void *argument UNUSED)
{
    __lsan_do_leak_check();
    exit_now(number);
}

/* A handler is needed because a container's first process ignores signals that have none. */
static void exit_on_signal(int number)
{
    if (__lsan_do_leak_check)
        evsignal_add(evsignal_new(loop_base(), number, exit_after_leak_check, NULL), NULL);
    else
        signal(number, exit_now);
}

void service_main(enum program program, const char *summary, void (*start)(void *), int argc,
                  char **argv)
{
    char synopsis[64];
    const struct usage usage = {FORMAT(synopsis, "%s [OPTIONS]", program_invocation_short_name),
                                summary};

    settings_parse(program, &usage, NULL, argc, argv);
    signal(SIGPIPE, SIG_IGN);
    exit_on_signal(SIGTERM);
    program_raise_fd_limit();
    fiber_spawn(start, NULL);
    fiber_spawn(health_serve, NULL);
    fiber_spawn(heartbeat_loop, NULL);
    loop_run();
    exit(EXIT_FAILURE);
}
