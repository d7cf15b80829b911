/*
 * Publishing and receiving events over NATS. Any event may be lost, duplicated, delayed or
 * reordered.
 */
#pragma once

#include "bus/mailbox.h"

#define ANY_SCOPE "*"
#define AUTO_UNWATCH AUTO(release_bus_watch)

/* Connects a kind of event to its handler. A table of these ends with a zeroed row. */
struct bus_handler {
    enum event_kind kind;
    /* Runs in a new fiber for each event. A failure is logged. */
    int (*handle)(struct bus_event *event, struct error *err);
};

/*
 * An event to publish. If `scope` is NULL, it is the scope given to bus_open, or CLUSTER for a
 * service that listens to ANY_SCOPE.
 */
struct publication {
    enum event_kind kind;
    const char *id;
    struct trace_context trace;
    struct message body;
    const char *scope;
};

struct bus_watch;

/*
 * Connects to NATS, waiting until it is reachable. The service then receives the events in `scope`,
 * which is a node's id or ANY_SCOPE.
 */
void bus_open(const char *scope);
/* Subscribes to the events in a table of handlers. The table must outlive the program's loop. */
void bus_handle(const struct bus_handler *handlers);
/*
 * Makes the service receive events in batches, which uses less CPU but adds latency. Call it before
 * bus_open, and only in a service that nothing waits for.
 */
void bus_receive_in_batches(void);
bool bus_is_connected(void);
/* Waits for the server to answer a ping, and reports how many times the client has reconnected. */
int bus_round_trip(int64_t *reconnections, struct error *err) MUST_CHECK;
/* Publishes an event. If the bus is unreachable, the event is dropped and counted. */
void bus_publish(struct publication publication);
/* Sends drop reports to `receive` instead of publishing them, in a service that may not publish. */
void bus_redirect_drop_reports(void (*receive)(const struct drop_report *report));

/* Starts collecting the events of one kind about one id. Release the watch with AUTO_UNWATCH. */
struct bus_watch *bus_watch(enum event_kind kind, const char *id);
/*
 * Waits for the next event, and replaces `*event` with it unless `event` is NULL. Fails with
 * -ETIMEDOUT or -ECANCELED.
 */
int bus_watch_next(struct bus_watch *watch, int64_t deadline, struct bus_event **event);
void release_bus_watch(struct bus_watch **watch);

/*
 * Publishes an event once a second until an event of `reply_kind` arrives about the same id.
 * `reply` may be NULL. Fails with -ETIMEDOUT or -ECANCELED, and the message names both events.
 */
int bus_publish_until(struct publication publication, enum event_kind reply_kind, int64_t deadline,
                      struct bus_event **reply, struct error *err) MUST_CHECK;
