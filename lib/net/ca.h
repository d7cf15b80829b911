/*
 * A program's one certificate authority. Its key is derived from a secret, so all that share the
 * secret are the same authority, and none stores anything.
 */
#pragma once

#include <openssl/ssl.h>

#include "lib/error.h"

/* `constraints` limit the names that it can vouch for, as OpenSSL spells them; NULL for none. */
int ca_init(const char *secret, const char *name, const char *constraints, struct error *err)
    MUST_CHECK;
/* In PEM. */
const char *ca_certificate(void);
/* A new server's session that presents itself as `subject`, a name or an address. */
SSL *ca_session_new(const char *subject);
/* The same for several, as in "DNS:example.com,IP:192.0.2.1". */
SSL *ca_session_new_for_names(const char *names);
