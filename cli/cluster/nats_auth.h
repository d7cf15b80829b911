/*
 * Accounts on the bus, as the signed tokens that NATS checks. All follow from --bus-key, so the
 * server need not be told of a new node.
 */
#pragma once

#include "lib/buffer.h"

/* Appends what a server's configuration needs in order to admit the credentials below. */
void nats_auth_configure(struct buffer *configuration);
/* For the caller to free. It reaches only that node's subjects, or all if `node_id` is NULL. */
char *nats_auth_credential(const char *node_id);
/* One that hears every event, and can publish nothing. */
char *nats_auth_read_only_credential(void);
