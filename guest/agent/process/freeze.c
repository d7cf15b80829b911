#include "guest/agent/process/freeze.h"

#include "guest/agent/process/cgroup.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/net/socket.h"

/* In case the host's refresh is lost. */
#define TIMEOUT_SECONDS 60

static bool frozen, timer_running;
static int seconds_left;
static struct condition thawed;

/*
 * Counts single seconds, since the guest's clock may jump by the length of a pause, and that must
 * not thaw a copy before its refresh.
 */
static void run_timer(void *argument UNUSED)
{
    while (frozen && seconds_left-- > 0)
        fiber_sleep(SECONDS(1));
    timer_running = false;
    freeze_end();
}

/*
 * There is no need to wait until the kernel calls the cgroup frozen, which a process stuck in a
 * system call could put off for ever: from now on none of them returns to its own code.
 */
int serve_freeze(struct call *call, struct error *err)
{
    /* A host that has stopped waiting may have sent its refresh already. */
    if (!socket_is_idle(call->stream->fd))
        return fail(err, ECANCELED, "the request has been withdrawn");
    TRY(cgroups_set_frozen(true, err));
    frozen = true;
    freeze_restart_timeout();
    if (!timer_running)
        fiber_spawn(run_timer, NULL);
    timer_running = true;
    return call_done(call, 0, err);
}

void freeze_end(void)
{
    struct error err;

    if (!frozen)
        return;
    if (cgroups_set_frozen(false, &err) < 0)
        log_warning("%s", err.message);
    frozen = false;
    condition_broadcast(&thawed);
}

void freeze_restart_timeout(void)
{
    seconds_left = TIMEOUT_SECONDS;
}

void freeze_await_end(void)
{
    while (frozen)
        condition_wait(&thawed, NO_DEADLINE);
}
