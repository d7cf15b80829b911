/* Granting nodes their leases, and clearing a node whose keeper is about to stop. */
#pragma once

#include "schemas/events.h"

/* Handles lease.wanted, and answers with lease.granted. */
int leases_hear_request(struct bus_event *event, struct error *err);
/* 0 if leases never lapse. */
int64_t lease_length_ms(void);
