#include "lib/service.h"

#include <signal.h>

#include "lib/fiber.h"
#include "lib/health.h"
#include "lib/program.h"
#include "lib/text.h"

/* As a container's first process, a program gets no signal that it does not handle. */
static void end_at_once(int number UNUSED)
{
    _exit(EXIT_SUCCESS);
}

void service_main(enum audience audience, const char *summary, void (*start)(void *), int argc,
                  char **argv)
{
    char synopsis[64];
    const struct usage usage = {FORMAT(synopsis, "%s [OPTIONS]", program_invocation_short_name),
                                summary};

    settings_parse(audience, &usage, NULL, argc, argv);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, end_at_once);
    program_raise_fd_limit();
    fiber_spawn(start, NULL);
    fiber_spawn(health_serve, NULL);
    loop_run();
    exit(EXIT_FAILURE);
}
