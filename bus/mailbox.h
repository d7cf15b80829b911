/* A bounded queue of events with one reader. New events are dropped while it is full. */
#pragma once

#include "lib/async/fiber.h"
#include "schemas/events.h"

#define MAILBOX_SIZE 32

/* A zeroed mailbox is empty. */
struct mailbox {
    struct bus_event *events[MAILBOX_SIZE];
    size_t first, count;
    struct condition arrived;
};

/* Queues the event, taking a new reference to it. */
void mailbox_post(struct mailbox *mailbox, struct bus_event *event);
/* Removes and returns the oldest event, which the caller must release. Returns NULL if empty. */
struct bus_event *mailbox_take(struct mailbox *mailbox);
/* Releases the events that are still queued. */
void mailbox_done(struct mailbox *mailbox);
