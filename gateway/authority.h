/*
 * The certificate authority that guests trust. Its key is derived from the gateway key, so every
 * gateway of a cluster is the same authority, and none stores anything.
 */
#pragma once

#include <openssl/ssl.h>

#include "lib/error.h"

int authority_set_up(struct error *err) MUST_CHECK;
/* In PEM. */
const char *authority_certificate(void);
/* A new server's session that presents itself as `subject`, a name or an address. */
SSL *authority_session(const char *subject);
