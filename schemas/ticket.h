/* Tickets, by which the API shows a node that it may reach a sandbox or a snapshot. */
#pragma once

#include "lib/digest.h"
#include "schemas/record.h"

#define TICKET_LIFE_US ((int64_t)60 * 1000000)

/* These sign all the ticket's other fields with the ticket key. */
struct digest ticket_signature(const struct ticket *ticket);
struct digest snapshot_ticket_signature(const struct snapshot_ticket *ticket);
