#include "services/keeper/vmm/lease.h"

#include <sys/param.h>

#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/text.h"
#include "services/keeper/vmm/namespace_init.h"

/* Timers stop while the host sleeps but the lease's clock does not, so it is checked this often. */
#define MAX_SLEEP_MS 250

static struct id current_tenure;
static int64_t ends_ms = NO_DEADLINE;
static struct condition extended;

void lease_extend(const char *tenure, int64_t until_ms)
{
    if (!tenure)
        return;
    ends_ms = text_equal(tenure, current_tenure.text) && ends_ms != NO_DEADLINE
                  ? MAX(ends_ms, until_ms)
                  : until_ms;
    current_tenure = id_copy(tenure);
    namespace_init_set_deadline(ends_ms);
    condition_broadcast(&extended);
}

bool lease_allows(const char *tenure, int64_t time_ms)
{
    return !*tenure || (time_ms < ends_ms && text_equal(tenure, current_tenure.text));
}

void lease_wait_for_change(int64_t time_ms)
{
    int64_t left = ends_ms - time_ms;
    int64_t sleep_ms = left > 0 ? MIN(left, MAX_SLEEP_MS) : MAX_SLEEP_MS;

    condition_wait(&extended, ends_ms == NO_DEADLINE ? NO_DEADLINE : deadline_in(sleep_ms));
}
