/*
 * Stores data for the gateways, which have no database access: the audit log of their decisions,
 * and the names behind the synthetic addresses that guests know.
 */
#pragma once

#include "schemas/events.h"

/* Handles egress.decided and name.learned. */
int egress_handle_record(struct bus_event *event, struct error *err);
/* Handles name.wanted, and answers with name.recalled. */
int egress_handle_name_query(struct bus_event *event, struct error *err);
