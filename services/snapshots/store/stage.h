/* Gives a new VM its disk, by cloning the disk of a snapshot. */
#pragma once

#include "schemas/events.h"

/* Handles snapshot.wanted, and replies with snapshot.staged. */
int stage_handle_wanted(struct bus_event *event, struct error *err);
