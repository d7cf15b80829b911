#include "services/keeper/drain.h"

#include "lib/async/fiber.h"

static size_t waiter_count;
static bool is_complete;
static struct condition changed;

bool drain_is_requested(void)
{
    return waiter_count > 0 || is_complete;
}

void drain_mark_complete(void)
{
    is_complete = drain_is_requested();
    condition_broadcast(&changed);
}

int drain_node(int64_t deadline, struct error *err)
{
    int waited = 0;

    waiter_count++;
    while (!is_complete && waited == 0)
        waited = condition_wait(&changed, deadline);
    waiter_count--;
    return is_complete ? 0
                       : fail_result(err, waited, "wait for the node's sandboxes to be suspended");
}
