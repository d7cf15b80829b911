#include "services/node/host/report_timer.h"

#include <sys/param.h>

#include "lib/async/fiber.h"

#define INTERVAL_MS 1000
/*
 * The cost of handling a report grows with its sandboxes, so long reports are spaced further apart.
 */
#define MIN_GAP_MS_PER_SANDBOX 10

static struct condition advanced;
static int64_t due_at, earliest_at;

void report_timer_wait(size_t sandbox_count)
{
    due_at = deadline_in(INTERVAL_MS);
    earliest_at = deadline_in((int64_t)sandbox_count * MIN_GAP_MS_PER_SANDBOX);
    while (now_ms() < due_at)
        condition_wait(&advanced, due_at);
}

void report_timer_advance(void)
{
    due_at = MIN(due_at, earliest_at);
    condition_broadcast(&advanced);
}
