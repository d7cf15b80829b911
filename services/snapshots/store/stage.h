/* Giving a new VM its disk: a clone of a snapshot's. */
#pragma once

#include "schemas/events.h"

/* Handles snapshot.wanted. */
int stage_deliver(struct bus_event *event, struct error *err);
