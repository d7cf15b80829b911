/* Records the built-in templates, and announces which warm VMs the cluster should keep. */
#pragma once

#include "schemas/events.h"

/* A periodic task that publishes pool.configured. */
int templates_announce_pools(struct error *err) MUST_CHECK;
/* Handles template.imported. */
int templates_handle_imported(struct bus_event *event, struct error *err);
/* Handles policy.wanted, and answers with policy.found. */
int templates_handle_policy_query(struct bus_event *event, struct error *err);
