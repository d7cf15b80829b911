/* Tickets, by which the API shows a node that it may reach a sandbox or a snapshot. */
#pragma once

#include "lib/digest.h"
#include "schemas/codec/record.h"

#define TICKET_LIFETIME_US ((int64_t)60 * 1000000)

/*
 * The ticket key stays with the API. A node's key, for the caller to free, is two that follow from
 * it: one with which every node checks tickets, and one for TLS to that node alone.
 */
char *node_key_derive(const char *node_id);
struct digest node_key_for_tls(const char *node_id);

/* These sign all the ticket's other fields. */
struct digest ticket_signature(const struct ticket *ticket);
struct digest snapshot_ticket_signature(const struct snapshot_ticket *ticket);
struct digest context_ticket_signature(const struct context_ticket *ticket);
/* Whether a ticket has the signature that those give for it, and has not expired. */
bool ticket_is_valid(const char *signature, struct digest genuine, int64_t expires_us);
