/* Recording the disk of a VM that has ended, which its node has sealed as a snapshot. */
#pragma once

#include "schemas/events.h"

/* Handles sandbox.superseded, and answers with sandbox.salvaged. */
int salvage_hear(struct bus_event *event, struct error *err);
