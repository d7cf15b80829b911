/* Tickets, by which the API shows a node that it may reach a sandbox. */
#pragma once

#include "lib/digest.h"
#include "schemas/record.h"

/* Signs all the ticket's other fields with the ticket key. */
struct digest ticket_signature(const struct ticket *ticket);
