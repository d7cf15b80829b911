#include "services/keeper/drain.h"

#include "lib/async/fiber.h"

static size_t waiting;
static bool vacated;
static struct condition changed;

bool leave_is_wanted(void)
{
    return waiting > 0 || vacated;
}

void leave_note_vacated(void)
{
    vacated = leave_is_wanted();
    condition_broadcast(&changed);
}

int leave(int64_t deadline, struct error *err)
{
    int waited = 0;

    waiting++;
    while (!vacated && waited == 0)
        waited = condition_wait(&changed, deadline);
    waiting--;
    return vacated ? 0 : fail_result(err, waited, "wait for the node's sandboxes to be suspended");
}

int perform_vacate(struct call *call, struct error *err)
{
    const struct keeper_vacate *request = call->request;
    AUTO_WATCH struct event *hangup = fiber_cancel_on_hangup(call->connection);

    return leave(deadline_in(request->patience_ms), err);
}
