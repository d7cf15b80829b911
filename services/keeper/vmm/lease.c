#include "services/keeper/vmm/lease.h"

#include <signal.h>
#include <sys/param.h>

#include "lib/log.h"
#include "lib/text.h"
#include "services/keeper/vmm/vmm.h"

/* Timers stand still while the host sleeps, and the lease's clock does not. */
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
    condition_broadcast(&extended);
}

static void enforce(struct vmm *vmm, bool lapsed)
{
    bool must_stop =
        *vmm->tenure.text && (lapsed || !text_equal(vmm->tenure.text, current_tenure.text));

    if (!vmm->pid || must_stop == vmm->stopped)
        return;
    kill(vmm->pid, must_stop ? SIGSTOP : SIGCONT);
    vmm->stopped = must_stop;
    log_warning("%s %s", vmm->id.text,
                must_stop ? "is paused, since the node's lease has lapsed" : "runs again");
}

void vmms_enforce_lease_loop(void *argument UNUSED)
{
    for (;;) {
        int64_t left = ends_ms - boot_ms();
        struct vmm *vmm;

        MAP_EACH (&vmms, vmm)
            enforce(vmm, left <= 0);
        condition_wait(&extended,
                       ends_ms == NO_DEADLINE
                           ? NO_DEADLINE
                           : deadline_in(left > 0 ? MIN(left, MAX_SLEEP_MS) : MAX_SLEEP_MS));
    }
}
