/* Tickets: signed, short-lived proofs with which the API opens a sandbox or snapshot on a node. */
#pragma once

#include "lib/digest.h"
#include "schemas/codec/record.h"

#define TICKET_LIFETIME_US ((int64_t)60 * 1000000)

/*
 * Derives a node's key from the ticket key, which only the API has. The first half is the same for
 * all nodes, and verifies tickets. The second half is for TLS to that node alone. The caller frees
 * the result.
 */
char *node_key_derive(const char *node_id);
/* Returns the second half of a node's key. */
struct digest node_key_for_tls(const char *node_id);

/* Each of these computes the signature over all of the ticket's other fields. */
struct digest ticket_signature(const struct ticket *ticket);
struct digest snapshot_ticket_signature(const struct snapshot_ticket *ticket);
struct digest context_ticket_signature(const struct context_ticket *ticket);
/* Returns whether a ticket has the expected signature and has not expired. */
bool ticket_is_valid(const char *signature, struct digest expected, int64_t expires_us);
