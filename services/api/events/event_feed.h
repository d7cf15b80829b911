/* An API service's one reader of new events, which hands each to its organization's streams. */
#pragma once

#include <sys/queue.h>

#include "lib/async/fiber.h"
#include "schemas/events.h"

#define AUTO_SUBSCRIPTION AUTO(feed_unsubscribe)

/* All zeros is not subscribed. */
struct subscription {
    LIST_ENTRY(subscription) link;
    const char *org_id; /* NULL unless it is subscribed */
    json_t *queue;
    struct error failure; /* its code is 0 if there is none */
    struct condition changed;
};

/* A new object with the event's `sequence` number, its `view`, and that view as `text`. */
json_t *feed_item(const struct bus_event *event, int64_t sequence);

/* Once this returns, every event that the history gains is queued. Some earlier ones may be too. */
int feed_subscribe(struct subscription *subscription, const char *org_id, struct error *err)
    MUST_CHECK;
/*
 * Gives the queued items as a new array, which is empty at the deadline. -ENOBUFS means that the
 * queue has overflowed: subscribe again, and read what was missed from the history.
 */
int feed_take(struct subscription *subscription, int64_t deadline, json_t **items,
              struct error *err) MUST_CHECK;
void feed_unsubscribe(struct subscription *subscription);
