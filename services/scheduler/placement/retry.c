#include "services/scheduler/placement/retry.h"

#include "lib/async/fiber.h"

/* An operation that still waits is retried each second, so after this long none is waiting. */
#define WAITING_EXPIRES_AFTER SECONDS(5)

static int64_t last_waiting_at;
static bool retry_is_due;
static struct condition retry_requested;

void placement_note_waiting(void)
{
    last_waiting_at = now_ms();
}

void placement_retry_now(void)
{
    if (now_ms() > last_waiting_at + WAITING_EXPIRES_AFTER)
        return;
    retry_is_due = true;
    condition_broadcast(&retry_requested);
}

void placement_wait_for_retry(int64_t deadline)
{
    if (!retry_is_due)
        condition_wait(&retry_requested, deadline);
    retry_is_due = false;
}
