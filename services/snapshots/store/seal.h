/* Turning the files in incoming/ID into the snapshot ID, which then becomes durable. */
#pragma once

#include "schemas/events.h"

/* Handles snapshot.captured. */
int seal_deliver(struct bus_event *event, struct error *err);
