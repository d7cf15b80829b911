/*
 * Reads new events from the bus's history once for the whole service, and queues each for the
 * streams of its organization.
 */
#pragma once

#include <sys/queue.h>

#include "lib/async/fiber.h"
#include "schemas/events.h"

#define AUTO_SUBSCRIPTION AUTO(feed_unsubscribe)

/* One that is all zeros is not subscribed. */
struct subscription {
    LIST_ENTRY(subscription) link;
    const char *org_id; /* NULL unless it is subscribed */
    json_t *queue;
    struct error failure; /* its code is 0 if there is none */
    struct condition changed;
};

/* Returns a new object with the event's `sequence` number, its `view`, and that view as `text`. */
json_t *feed_item(const struct bus_event *event, int64_t sequence);

/* Queues every event that is published after this returns, and possibly some earlier ones. */
int feed_subscribe(struct subscription *subscription, const char *org_id, struct error *err)
    MUST_CHECK;
/*
 * Gives the queued items as a new array, which is empty at the deadline. -ENOBUFS means that the
 * queue has overflowed: subscribe again, and read what was missed from the history.
 */
int feed_take(struct subscription *subscription, int64_t deadline, json_t **items,
              struct error *err) MUST_CHECK;
void feed_unsubscribe(struct subscription *subscription);
