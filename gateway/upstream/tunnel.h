/* Asks a proxy for a tunnel, with HTTP's CONNECT or with SOCKS5. */
#pragma once

#include "common/network/proxy.h"
#include "lib/net/stream.h"

/*
 * `stream` is connected to the proxy, and on success to the target. The target's first bytes may
 * then already be in its input. An error has no text of the proxy's, because guests will see it.
 */
int tunnel_open(struct stream *stream, const struct proxy *proxy, const struct endpoint *target,
                struct error *err) MUST_CHECK;
/* Returns USER:PASSWORD in base64 as a new string, or NULL if the proxy has no user. */
char *tunnel_basic_token(const struct proxy *proxy);
/* Fills in the error for an HTTP proxy's refusal. */
int tunnel_fail_with_status(int status, struct error *err);
