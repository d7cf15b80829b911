/* Publishing and hearing events. Any event may be lost, doubled, late or out of order. */
#pragma once

#include "bus/mailbox.h"

#define ANY_SCOPE "*"
#define AUTO_UNWATCH AUTO(release_bus_watch)

/* A table of these ends with a row of zeros. */
struct bus_handler {
    enum event_kind kind;
    /* Runs in a fiber of its own. A failure is logged. */
    int (*handle)(struct bus_event *event, struct error *err);
};

/* An event to publish. `scope` is this service's own if NULL, or CLUSTER if that is ANY_SCOPE. */
struct publication {
    enum event_kind kind;
    const char *id;
    struct trace_context trace;
    struct message body;
    const char *scope;
};

struct bus_watch;

/* Joins the bus, waiting for it if need be, to hear events in `scope`: a node's id or ANY_SCOPE. */
void bus_open(const char *scope);
void bus_handle(const struct bus_handler *handlers);
/* Before bus_open, in a service that nothing waits for: it hears events in bunches, which costs
 * less. */
void bus_receive_in_batches(void);
bool bus_is_connected(void);
/* Waits for the server to answer, and returns how often the connection has been made again. */
int bus_round_trip(int64_t *reconnections, struct error *err) MUST_CHECK;
void bus_publish(struct publication publication);
/* Sends drop reports to `receive` instead of publishing them, in a service that may not publish. */
void bus_redirect_drop_reports(void (*receive)(const struct drop_report *report));

/* Collects the events of one kind about one id from now on. */
struct bus_watch *bus_watch(enum event_kind kind, const char *id);
/* Replaces `event`, which may be NULL, with the next. */
int bus_watch_next(struct bus_watch *watch, int64_t deadline, struct bus_event **event);
void release_bus_watch(struct bus_watch **watch);

/*
 * Publishes a fact, and again each second, until an event of the kind `consequence` is heard about
 * the same id. Fails with -ETIMEDOUT, naming both events, or -ECANCELED.
 */
int bus_publish_until(struct publication fact, enum event_kind consequence, int64_t deadline,
                      struct bus_event **heard, struct error *err) MUST_CHECK;
