/* Putting a sandbox's network policy in force. */
#pragma once

#include "schemas/events.h"

/* Handles vm.claimed. */
int enforce_policy(struct bus_event *event, struct error *err);
