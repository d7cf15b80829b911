#include "bus/drops.h"

#include <stdatomic.h>

#include "bus/bus.h"
#include "lib/log.h"

#define REPORT_INTERVAL SECONDS(5)

static struct {
    const char *name;
    _Atomic int64_t unlogged;
    int64_t unreported;
} causes[DROP_CAUSE_COUNT] = {
    [DROP_INBOX_FULL] = {"inbox_full"},     [DROP_HANDLERS_BUSY] = {"handlers_busy"},
    [DROP_MAILBOX_FULL] = {"mailbox_full"}, [DROP_AUDIT_FULL] = {"audit_full"},
    [DROP_AUDIT_FAILED] = {"audit_failed"}, [DROP_UNSENT] = {"unsent"},
};

static void publish(const struct drop_report *report)
{
    bus_publish((struct publication){EVENTS_DROPPED, report->cause,
                                     .body = MESSAGE_OF(drop_report, report)});
}

static void (*send_report)(const struct drop_report *report) = publish;

void drops_count(enum drop_cause cause)
{
    causes[cause].unlogged++;
}

void drops_report(void *argument UNUSED)
{
    while (fiber_sleep(REPORT_INTERVAL) == 0) {
        for (enum drop_cause cause = 0; cause < DROP_CAUSE_COUNT; cause++) {
            int64_t count = atomic_exchange(&causes[cause].unlogged, 0);

            if (count > 0)
                log_warning("dropped %ld events: %s", count, causes[cause].name);
            causes[cause].unreported += count;
            if (causes[cause].unreported == 0 || !bus_is_connected())
                continue;
            send_report(&(struct drop_report){causes[cause].name, causes[cause].unreported});
            causes[cause].unreported = 0;
        }
    }
}

void bus_redirect_drop_reports(void (*receive)(const struct drop_report *report))
{
    send_report = receive;
}
