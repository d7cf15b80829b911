/* TLS, by OpenSSL, as the transport of a stream. */
#pragma once

#include <openssl/ssl.h>

#include "lib/net/stream.h"

/* A context for either side: TLS 1.2 or later, with no renegotiation. */
SSL_CTX *tls_context_new(const SSL_METHOD *method);

/*
 * Both shake hands within the stream's deadline, and take the session whatever the outcome. What is
 * in the stream's `input` counts as the first of the peer's bytes.
 */
int tls_accept(struct stream *stream, SSL *session, struct error *err) MUST_CHECK;
/* Verifies that the peer is `host`, a name or an address. */
int tls_connect(struct stream *stream, SSL *session, const char *host, struct error *err)
    MUST_CHECK;
