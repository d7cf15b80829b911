/* The checks that a request passes, and the errors that it can get, in any version of HTTP. */
#pragma once

#include "gateway/flow/flow.h"
#include "lib/net/http_message.h"

/* Checks the method, the target and the Host header. A malformed request is -EBADMSG. */
int request_check(struct flow *flow, const struct http_message *request, struct error *err)
    MUST_CHECK;

/* Returns 400, 403 or 502. */
int request_error_status(const struct flow *flow, const struct error *reason);
/* Returns a new string with one line, for the body of that response. */
char *request_error_text(const struct flow *flow, const struct error *reason);
