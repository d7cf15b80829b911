/* Accounting for the events that a service drops, so that an operator can see them. */
#pragma once

#include "schemas/events.h"

enum drop_cause {
    DROP_INBOX_FULL, /* the loop is behind with what has arrived */
    DROP_HANDLERS_BUSY,
    DROP_MAILBOX_FULL,
    DROP_AUDIT_FULL, /* the scheduler is behind with writing the gateways' decisions and names */
    DROP_AUDIT_FAILED,
    DROP_UNSENT, /* published while the bus was unreachable */
    DROP_CAUSE_COUNT
};

/* Counts one event. Any thread may call it. */
void drops_count(enum drop_cause cause);
/* A fiber's whole life: logs the new drops every few seconds, and publishes `events.dropped`. */
void drops_report(void *argument);
/* For a service that may not publish: the reports go to this function instead. */
void bus_redirect_drop_reports(void (*receive)(const struct drop_report *report));
