#include "guest/agent/process/freeze.h"

#include "guest/agent/process/cgroup.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/net/socket.h"

/* Programs thaw by themselves after this long, in case the host's refresh request is lost. */
#define FREEZE_TIMEOUT_SECONDS 60

static bool frozen, timer_running;
static int seconds_left;
static struct condition thawed;

/*
 * Counts one second at a time, because the guest's clock may jump forward after a pause, and that
 * must not thaw a restored VM before its refresh.
 */
static void run_timer(void *argument UNUSED)
{
    while (frozen && seconds_left-- > 0)
        fiber_sleep(SECONDS(1));
    timer_running = false;
    freeze_thaw();
}

/*
 * This does not wait for the kernel to report the cgroup as frozen, which a process stuck in a
 * system call could delay forever. It is enough that no process can return to user space.
 */
int serve_freeze(struct call *call, struct error *err)
{
    /*
     * If the host has stopped waiting for this request, it may already have sent the next refresh.
     */
    if (!socket_is_idle(call->stream->fd))
        return fail(err, ECANCELED, "the host has canceled the request");
    TRY(cgroups_set_frozen(true, err));
    frozen = true;
    freeze_restart_timeout();
    if (!timer_running)
        fiber_spawn(run_timer, NULL);
    timer_running = true;
    return call_send_done(call, 0, err);
}

void freeze_thaw(void)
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
    seconds_left = FREEZE_TIMEOUT_SECONDS;
}

void freeze_wait_for_thaw(void)
{
    while (frozen)
        condition_wait(&thawed, NO_DEADLINE);
}
