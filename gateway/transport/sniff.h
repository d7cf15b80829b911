/* Telling HTTP and TLS from other protocols by their first bytes. */
#pragma once

#include "gateway/flow/flow.h"

/*
 * What a client's bytes so far are to the most lenient server: CONTENT_UNKNOWN until that is clear.
 */
enum content sniff_request(struct bytes input);
/* Whether a server's first bytes are those of HTTP or TLS. */
bool sniff_is_web_reply(struct bytes input);

/*
 * Reads until the flow's content is known, and its SNI if it has one; an origin that has been
 * dialled may speak first. What was read stays in the streams' inputs.
 */
int sniff_flow(struct flow *flow, int64_t deadline, struct error *err) MUST_CHECK;
