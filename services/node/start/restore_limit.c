#include "services/node/start/restore_limit.h"

#include <unistd.h>

#include "lib/async/fiber.h"
#include "lib/text.h"

#define SLOTS_PER_CPU 2
#define SLOT_TIMEOUT SECONDS(10)
/* Nothing signals that a slot has expired, so waiters poll. */
#define POLL_INTERVAL SECONDS(1)

static LIST_HEAD(, restore_slot) slots;
static struct condition slot_released;

/* Counts the unexpired slots of one organization, or of all if `org_id` is NULL. */
static long count_slots(const struct id *org_id)
{
    const struct restore_slot *slot;
    long count = 0;

    LIST_FOREACH (slot, &slots, link)
        count +=
            slot->expires_at > now_ms() && (!org_id || text_equal(slot->org_id.text, org_id->text));
    return count;
}

bool restore_limit_is_reached(void)
{
    return count_slots(NULL) >= SLOTS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
}

int restore_slot_acquire(struct restore_slot *slot, const char *org_id, struct error *err)
{
    slot->org_id = id_copy(org_id);
    while (restore_limit_is_reached() && (!org_id || count_slots(&slot->org_id) > 0))
        if (condition_wait(&slot_released, deadline_in(POLL_INTERVAL)) == -ECANCELED)
            return fail(err, ECANCELED, "the VM is no longer wanted");
    slot->expires_at = deadline_in(SLOT_TIMEOUT);
    LIST_INSERT_HEAD(&slots, slot, link);
    return 0;
}

void restore_slot_release(struct restore_slot *slot)
{
    if (!slot->expires_at)
        return;
    LIST_REMOVE(slot, link);
    condition_broadcast(&slot_released);
}
