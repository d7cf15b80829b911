/* The NATS connection, and the crossing from cnats's threads to the loop. Private to bus/. */
#pragma once

#include <nats/nats.h>

#include "schemas/events.h"

/* Waits for the server, and stays connected ever after. `deliver` runs on the loop. */
void connection_open(void (*deliver)(struct bus_event *event));
natsConnection *connection_get(void);
void connection_subscribe(const char *subject);
/* Leaves this long between looks at what has arrived. */
void connection_slow_down(int64_t milliseconds);
/* Decodes a message; false if it is to be skipped. */
bool connection_decode(natsMsg *message, struct bus_event **event);
