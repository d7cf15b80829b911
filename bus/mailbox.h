/* A bounded queue of events for one fiber. When it is full an event is lost, as any may be. */
#pragma once

#include "lib/async/fiber.h"
#include "schemas/events.h"

#define MAILBOX_SIZE 32

/* All zeros is empty. */
struct mailbox {
    struct bus_event *events[MAILBOX_SIZE];
    size_t first, count;
    struct condition arrived;
};

/* Takes a reference of its own. */
void mailbox_post(struct mailbox *mailbox, struct bus_event *event);
/* The oldest event, for the caller to release; NULL if there is none. */
struct bus_event *mailbox_take(struct mailbox *mailbox);
void mailbox_done(struct mailbox *mailbox);
