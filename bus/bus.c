#include "bus/bus.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "bus/connection.h"
#include "bus/drops.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/list.h"
#include "lib/log.h"
#include "lib/service/health.h"
#include "lib/text.h"

/* New events are dropped while this many handlers are running. */
#define MAX_RUNNING_HANDLERS 8192
#define REPUBLISH_INTERVAL_MS 1000
#define BATCH_INTERVAL_MS 20
#define ROUND_TRIP_TIMEOUT SECONDS(2)
#define DROP_REPORT_INTERVAL SECONDS(5)

struct bus_watch {
    LIST_ENTRY(bus_watch) link;
    struct id id;
    struct mailbox mailbox;
};

struct delivery {
    const struct bus_handler *handler;
    struct bus_event *event;
};

static const char *own_scope;
static size_t running_handlers;

static struct {
    bool subscribed;
    struct list handlers;
    LIST_HEAD(, bus_watch) watches;
} listeners[EVENT_KIND_COUNT];

static void run_handler(void *argument)
{
    AUTO_FREE struct delivery *delivery = argument;
    AUTO_EVENT struct bus_event *event = delivery->event;
    const struct event_type *type = &event_types[event->kind];
    struct error err;

    if (delivery->handler->handle(event, &err) < 0)
        log_warning("%s.%s of %s: %s", type->entity, type->name, event->subject_id.text,
                    err.message);
    running_handlers--;
}

static void deliver(struct bus_event *event)
{
    const struct list *handlers = &listeners[event->kind].handlers;
    struct bus_watch *watch;

    LIST_FOREACH (watch, &listeners[event->kind].watches, link)
        if (text_equal(watch->id.text, event->subject_id.text))
            mailbox_post(&watch->mailbox, event);
    for (size_t i = 0; i < handlers->count; i++) {
        if (running_handlers == MAX_RUNNING_HANDLERS) {
            drops_count(DROP_HANDLERS_BUSY);
            return;
        }
        running_handlers++;

        struct delivery *delivery = NEW(struct delivery);

        *delivery = (struct delivery){handlers->items[i], event_ref(event)};
        fiber_spawn(run_handler, delivery);
    }
}

static void subscribe(enum event_kind kind)
{
    if (listeners[kind].subscribed)
        return;

    AUTO_FREE char *subject = event_subject(kind, own_scope, "*");
    connection_subscribe(subject);
    listeners[kind].subscribed = true;
}

static int check_connection(struct error *err)
{
    return bus_is_connected() ? 0 : fail(err, ENOTCONN, "the bus is unreachable");
}

static int flush_connection(void *argument UNUSED, struct error *err)
{
    natsStatus status = natsConnection_FlushTimeout(connection_get(), ROUND_TRIP_TIMEOUT);

    return status == NATS_OK ? 0 : fail(err, ENOTCONN, "the bus does not answer");
}

int bus_round_trip(int64_t *reconnections, struct error *err)
{
    natsStatistics *counts;
    uint64_t count = 0;

    TRY(worker_run(flush_connection, NULL, err));
    if (natsStatistics_Create(&counts) != NATS_OK)
        return fail(err, ENOMEM, "out of memory");
    natsConnection_GetStats(connection_get(), counts);
    natsStatistics_GetCounts(counts, NULL, NULL, NULL, NULL, &count);
    natsStatistics_Destroy(counts);
    *reconnections = (int64_t)count;
    return 0;
}

static void publish_drop_report(const struct drop_report *report)
{
    bus_publish((struct publication){EVENTS_DROPPED, report->cause,
                                     .body = MESSAGE_OF(drop_report, report)});
}

static void (*send_drop_report)(const struct drop_report *report) = publish_drop_report;

/* Logs new drops at once. Their report waits until the bus is reachable. */
static void report_drops(void *argument UNUSED)
{
    int64_t unreported[DROP_CAUSE_COUNT] = {0};

    while (fiber_sleep(DROP_REPORT_INTERVAL) == 0) {
        for (enum drop_cause cause = 0; cause < DROP_CAUSE_COUNT; cause++) {
            int64_t count = drops_take(cause);

            if (count > 0)
                log_warning("dropped %ld events: %s", count, drop_cause_name(cause));
            unreported[cause] += count;
            if (unreported[cause] == 0 || !bus_is_connected())
                continue;
            send_drop_report(&(struct drop_report){drop_cause_name(cause), unreported[cause]});
            unreported[cause] = 0;
        }
    }
}

void bus_redirect_drop_reports(void (*receive)(const struct drop_report *report))
{
    send_drop_report = receive;
}

void bus_open(const char *scope)
{
    own_scope = scope;
    health_require(check_connection);
    connection_open(deliver);
    fiber_spawn(report_drops, NULL);
}

void bus_handle(const struct bus_handler *handlers)
{
    for (; handlers->handle; handlers++) {
        list_add(&listeners[handlers->kind].handlers, handlers);
        subscribe(handlers->kind);
    }
}

void bus_receive_in_batches(void)
{
    /*
     * cnats's threads inherit this policy, so they do not preempt other programs for each message.
     */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    connection_set_batch_interval(BATCH_INTERVAL_MS);
}

bool bus_is_connected(void)
{
    return natsConnection_Status(connection_get()) == NATS_CONN_STATUS_CONNECTED;
}

void bus_publish(struct publication publication)
{
    const char *scope = publication.scope ?: text_equal(own_scope, ANY_SCOPE) ? CLUSTER : own_scope;
    AUTO_FREE char *subject = event_subject(publication.kind, scope, publication.id);
    AUTO_BUFFER struct buffer payload = {0};

    /* Important events are published again anyway, so a backlog would only arrive out of date. */
    if (!bus_is_connected()) {
        drops_count(DROP_UNSENT);
        return;
    }
    event_encode(&payload, publication.kind, publication.trace, publication.body);

    natsStatus status =
        natsConnection_Publish(connection_get(), subject, payload.data, (int)payload.length);
    if (status != NATS_OK) {
        drops_count(DROP_UNSENT);
        log_warning("publish %s: %s", subject, natsStatus_GetText(status));
    }
}

struct bus_watch *bus_watch(enum event_kind kind, const char *id)
{
    struct bus_watch *watch = NEW(struct bus_watch);

    watch->id = id_copy(id);
    LIST_INSERT_HEAD(&listeners[kind].watches, watch, link);
    subscribe(kind);
    return watch;
}

int bus_watch_next(struct bus_watch *watch, int64_t deadline, struct bus_event **event)
{
    while (watch->mailbox.count == 0)
        TRY(condition_wait(&watch->mailbox.arrived, deadline));

    AUTO_EVENT struct bus_event *next = mailbox_take(&watch->mailbox);
    if (event) {
        release_event(event);
        *event = TAKE(next);
    }
    return 0;
}

void release_bus_watch(struct bus_watch **watch)
{
    if (!*watch)
        return;
    LIST_REMOVE(*watch, link);
    mailbox_done(&(*watch)->mailbox);
    free(TAKE(*watch));
}

int bus_publish_until(struct publication publication, enum event_kind reply_kind, int64_t deadline,
                      struct bus_event **reply, struct error *err)
{
    AUTO_UNWATCH struct bus_watch *watch = bus_watch(reply_kind, publication.id);
    const struct event_type *sent = &event_types[publication.kind],
                            *expected = &event_types[reply_kind];
    int result;

    do {
        bus_publish(publication);
        result = bus_watch_next(watch, MIN(deadline, deadline_in(REPUBLISH_INTERVAL_MS)), reply);
    } while (result == -ETIMEDOUT && now_ms() < deadline);
    if (result < 0)
        return fail_result(err, result, "no %s.%s followed %s.%s", expected->entity, expected->name,
                           sent->entity, sent->name);
    return 0;
}
