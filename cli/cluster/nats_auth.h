/*
 * Makes the signed JWTs with which NATS authenticates clients. Every key is derived from --bus-key,
 * so adding a node does not change the server's configuration.
 */
#pragma once

#include "lib/buffer.h"

/* Appends the server configuration that accepts the credentials below. */
void nats_auth_configure(struct buffer *configuration);
/*
 * Returns a credential for one node's subjects, or for all subjects if `node_id` is NULL. The
 * caller frees it.
 */
char *nats_auth_credential(const char *node_id);
/* Returns a credential that can receive every event but publish none. The caller frees it. */
char *nats_auth_read_only_credential(void);
