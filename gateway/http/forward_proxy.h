/* Sends plain HTTP/1 requests to the operator's proxy without a tunnel. See upstream.h for when. */
#pragma once

#include "gateway/flow/flow.h"
#include "gateway/secrets/redact.h"
#include "lib/net/http_message.h"

/* Gives the request a whole URL and the proxy's credentials, which it also adds to `secrets`. */
int forward_proxy_prepare(struct flow *flow, const struct proxy *proxy,
                          struct http_message *request, struct redactor *secrets, struct error *err)
    MUST_CHECK;
/* Fails if the response is the proxy's own refusal, which may quote the request. */
int forward_proxy_check(struct flow *flow, const struct http_message *response, struct error *err)
    MUST_CHECK;
