/*
 * A certificate authority, one per program. Its key is derived from a secret, so all programs with
 * that secret act as the same authority, and nothing is stored.
 */
#pragma once

#include <openssl/ssl.h>

#include "lib/error.h"

/* Call this first. `constraints` is a nameConstraints value in OpenSSL's syntax, or NULL. */
int ca_init(const char *secret, const char *name, const char *constraints, struct error *err)
    MUST_CHECK;
/* Returns the authority's certificate in PEM. */
const char *ca_certificate(void);
/*
 * Returns a new TLS server session with a certificate for `subject`, a name or an IPv4 address.
 * `protocols` is a constant ALPN list.
 */
SSL *ca_session_new(const char *subject, const char *protocols);
/* The same for HTTP/1, and a list such as "DNS:example.com,IP:192.0.2.1". */
SSL *ca_session_new_for_names(const char *names);
