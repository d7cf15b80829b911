/*
 * Proxies HTTP/1, whether plain or inside intercepted TLS. Each request is checked against the
 * policy and given its credentials, and each response has its secrets redacted.
 */
#pragma once

#include "gateway/flow/flow.h"

/* Serves requests until either side ends the connection, or a request fails or is denied. */
int http1_serve(struct flow *flow, struct error *err) MUST_CHECK;
/* Sends the guest a 400, 403 or 502 response that explains `reason`. */
int http1_send_error(struct flow *flow, const struct error *reason, struct error *err) MUST_CHECK;
