/*
 * Proxies HTTP/2, whether plain or inside intercepted TLS, to an origin that speaks it too. Each
 * stream gets the same checks, credentials and redaction as an HTTP/1 request.
 */
#pragma once

#include "gateway/flow/flow.h"

/* Returns whether the guest's first bytes start HTTP/2's preface. */
bool http2_is_preface(struct bytes input);
/*
 * Serves streams until either side ends the connection. The flow must have room for four fibers. If
 * it has no upstream connection, `connect_failure` is the reason that requests are given.
 */
int http2_serve(struct flow *flow, const struct error *connect_failure, struct error *err)
    MUST_CHECK;
