/* The built-in templates, and the warm stock that the cluster should hold of them. */
#pragma once

#include "schemas/events.h"

/* Handles template.imported. */
int catalog_hear_template(struct bus_event *event, struct error *err);
/* Publishes pool.configured. */
int catalog_announce_pools(struct error *err);
