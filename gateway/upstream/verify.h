/* Starts TLS towards a server or a proxy, and verifies its certificate. */
#pragma once

#include "common/network/proxy.h"
#include "lib/net/stream.h"

/* Loads the trusted roots. Call it once, at startup. */
int verify_init(struct error *err) MUST_CHECK;
/* `protocols` is an ALPN list, which may be empty. */
int verify_server(struct stream *stream, const char *host, const char *protocols, struct error *err)
    MUST_CHECK;
int verify_proxy(struct stream *stream, const struct proxy *proxy, struct error *err) MUST_CHECK;
