/* TLS as the transport of a stream, using OpenSSL. */
#pragma once

#include <openssl/ssl.h>

#include "lib/net/stream.h"

/* Entries of an ALPN list. Each starts with its length. */
#define ALPN_HTTP1 "\x08http/1.1"
#define ALPN_HTTP2 "\x02h2"

/* Returns a context for a client or server, with TLS 1.2 or later and no renegotiation. */
SSL_CTX *tls_context_new(const SSL_METHOD *method);

/*
 * Performs the server's handshake within the stream's deadline. The stream takes ownership of the
 * session, even on failure. Data already in its `input` is treated as the peer's first bytes.
 */
int tls_accept(struct stream *stream, SSL *session, struct error *err) MUST_CHECK;
/*
 * The same for a client. Verifies that the peer is `host`, a name or an address. If the stream
 * already uses TLS, its `input` must be empty, and the new session runs inside the old one.
 */
int tls_connect(struct stream *stream, SSL *session, const char *host, struct error *err)
    MUST_CHECK;
/* Returns whether the handshake settled on HTTP/2. */
bool tls_chose_http2(const struct stream *stream);
