/* The database's part in the gateways' work: their decisions, and the names that guests know. */
#pragma once

#include "schemas/events.h"

/* Handles egress.decided and name.learned. */
int egress_record(struct bus_event *event, struct error *err);
/* Handles name.wanted. */
int egress_recall_name(struct bus_event *event, struct error *err);
