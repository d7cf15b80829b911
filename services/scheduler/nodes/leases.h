/* Grants nodes their leases, and drains a node whose keeper is about to stop. */
#pragma once

#include "schemas/events.h"

/* Handles lease.wanted, and answers with lease.granted. */
int leases_handle_request(struct bus_event *event, struct error *err);
