/* What the nodes' stores hold, and what of that is needed. */
#pragma once

#include "schemas/events.h"

/* Handles snapshot.durable. */
int stores_hear_durable(struct bus_event *event, struct error *err);
/* Handles store.surveyed, and answers with store.judged. */
int stores_hear_survey(struct bus_event *event, struct error *err);
