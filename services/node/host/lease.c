#include "services/node/host/lease.h"

#include <sys/param.h>

#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/service/settings.h"

static struct {
    struct id tenure;
    int64_t end_ms;
    struct condition renewed;
} lease;

void lease_set_tenure(const char *tenure)
{
    lease.tenure = id_copy(tenure);
}

void lease_set_end(int64_t end_ms)
{
    lease.end_ms = lease.end_ms == NO_DEADLINE ? end_ms : MAX(lease.end_ms, end_ms);
    condition_broadcast(&lease.renewed);
}

const char *lease_tenure(void)
{
    return lease.tenure.text;
}

int64_t lease_end(void)
{
    return lease.end_ms;
}

int lease_check(struct error *err)
{
    if (boot_ms() < lease.end_ms)
        return 0;
    return fail(err, ENOLINK, "node %s has no lease from a scheduler, so its VMs are paused",
                setting_text(SETTING_NODE_ID));
}

int lease_await(struct error *err)
{
    while (lease_check(err) < 0)
        if (condition_wait(&lease.renewed, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the VM is no longer wanted");
    return 0;
}
