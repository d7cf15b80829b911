/* Forwards requests for a built-in template to guest/recipes/maker, which builds it as root. */
#pragma once

#include "schemas/events.h"

/* Handles template.wanted, and replies with template.awaited. */
int template_handle_wanted(struct bus_event *event, struct error *err);
