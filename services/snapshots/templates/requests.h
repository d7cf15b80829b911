/* Passing the wish for a built-in template on to the host's maker, guest/recipes/maker. */
#pragma once

#include "schemas/events.h"

/* Handles template.wanted. */
int wishes_hear(struct bus_event *event, struct error *err);
