/* Counters of the events that this service has dropped. bus.c logs and publishes them. */
#pragma once

#include <stdint.h>

enum drop_cause {
    DROP_INBOX_FULL,    /* the event loop has fallen behind the incoming messages */
    DROP_HANDLERS_BUSY, /* too many handlers are running */
    DROP_MAILBOX_FULL,  /* an actor or a watch has too many unread events */
    DROP_AUDIT_FULL,    /* the scheduler has fallen behind in writing the gateways' records */
    DROP_AUDIT_FAILED,  /* it could not write them */
    DROP_UNSENT,        /* the event was published while the bus was unreachable */
    DROP_CAUSE_COUNT
};

/* Counts one dropped event. Any thread may call it. */
void drops_count(enum drop_cause cause);
/* Returns the count for a cause, and resets it to zero. */
int64_t drops_take(enum drop_cause cause);
/* Returns the name that logs, events and metrics use for a cause. */
const char *drop_cause_name(enum drop_cause cause);
