/*
 * A sandbox's SSH host key is derived from its id and from a secret of the user's. The guest is
 * given it for each connection. So `ssh` knows the key before it connects, a fork has another, and
 * a rollback or a restart does not change it.
 */
#pragma once

#include "lib/buffer.h"
#include "lib/error.h"

#define AUTO_HOST_KEY AUTO(host_key_done)

struct host_key {
    struct buffer private_file; /* as sshd reads it */
    struct buffer public_line;  /* "ssh-ed25519 BASE64" */
};

/* Creates the user's secret if this is its first use. */
int host_key_derive(const char *sandbox_id, struct host_key *key, struct error *err) MUST_CHECK;
void host_key_done(struct host_key *key);
