/*
 * The NATS connection. It passes messages from cnats's threads to the event loop. Only bus/ uses
 * this header.
 */
#pragma once

#include <nats/nats.h>

#include "schemas/events.h"

/* Waits until connected, and reconnects automatically later. `deliver` runs on the event loop. */
void connection_open(void (*deliver)(struct bus_event *event));
natsConnection *connection_get(void);
/* Subscribes for the rest of the program's life. Exits if that fails. */
void connection_subscribe(const char *subject);
/* Makes the event loop wait this long between batches of incoming messages. */
void connection_set_batch_interval(int64_t milliseconds);
/* Decodes a message. Returns false if it is malformed, which is logged, or of an unknown kind. */
bool connection_decode(natsMsg *message, struct bus_event **event);
