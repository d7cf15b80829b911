/* Recognizes HTTP and TLS by the first bytes of a TCP connection. */
#pragma once

#include "gateway/flow/flow.h"

/*
 * Classifies the bytes that a client has sent so far. Anything that the most lenient server could
 * take for HTTP counts as HTTP. Returns CONTENT_UNKNOWN if more bytes are needed.
 */
enum content sniff_request(struct bytes input);
/* Whether a server's first bytes are those of HTTP or TLS. */
bool sniff_is_http_or_tls_response(struct bytes input);

/*
 * Reads from the guest until the flow's content, and its SNI if it has one, can be set in its
 * facts. If the flow is already connected and the server sends first, the content is opaque. Bytes
 * that have not been forwarded stay in the guest stream's input.
 */
int sniff_flow(struct flow *flow, int64_t deadline, struct error *err) MUST_CHECK;
