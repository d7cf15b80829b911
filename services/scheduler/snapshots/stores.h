/* Records what the nodes' stores have uploaded, and answers which of their snapshots are needed. */
#pragma once

#include "schemas/events.h"

/* Handles snapshot.durable. */
int stores_handle_durable(struct bus_event *event, struct error *err);
/* Handles store.surveyed, and answers with store.judged. */
int stores_handle_survey(struct bus_event *event, struct error *err);
