#include "services/keeper/drain.h"

#include "lib/async/fiber.h"

static size_t waiting;
static bool vacated;
static struct condition changed;

bool drain_is_requested(void)
{
    return waiting > 0 || vacated;
}

void drain_mark_complete(void)
{
    vacated = drain_is_requested();
    condition_broadcast(&changed);
}

int drain_node(int64_t deadline, struct error *err)
{
    int waited = 0;

    waiting++;
    while (!vacated && waited == 0)
        waited = condition_wait(&changed, deadline);
    waiting--;
    return vacated ? 0 : fail_result(err, waited, "wait for the node's sandboxes to be suspended");
}

int handle_vacate(struct call *call, struct error *err)
{
    const struct keeper_vacate *request = call->request;
    AUTO_WATCH struct event *hangup = fiber_cancel_on_hangup(call->connection);

    return drain_node(deadline_in(request->patience_ms), err);
}
