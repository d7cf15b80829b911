/* Turns the captured files in incoming/ID into the read-only snapshot ID, and starts its upload. */
#pragma once

#include "schemas/events.h"

/* Handles snapshot.captured, and replies with snapshot.sealed. */
int seal_handle_captured(struct bus_event *event, struct error *err);
