#include "bus/drops.h"

#include <stdatomic.h>

static const char *const names[DROP_CAUSE_COUNT] = {
    [DROP_INBOX_FULL] = "inbox_full",     [DROP_HANDLERS_BUSY] = "handlers_busy",
    [DROP_MAILBOX_FULL] = "mailbox_full", [DROP_AUDIT_FULL] = "audit_full",
    [DROP_AUDIT_FAILED] = "audit_failed", [DROP_UNSENT] = "unsent",
};

static _Atomic int64_t counts[DROP_CAUSE_COUNT];

void drops_count(enum drop_cause cause)
{
    counts[cause]++;
}

int64_t drops_take(enum drop_cause cause)
{
    return atomic_exchange(&counts[cause], 0);
}

const char *drop_cause_name(enum drop_cause cause)
{
    return names[cause];
}
