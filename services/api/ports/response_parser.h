/*
 * Reads the HTTP response of a service in a guest. If the response is malformed or ends too early,
 * these functions refuse the API request with `upstream_error`.
 */
#pragma once

#include "lib/net/http_message.h"
#include "services/api/http/request.h"

/*
 * Reads the head of the final response into `response`, which must be all zeros. Informational
 * responses before it are skipped. `method` is that of the request that was sent to the service.
 */
int port_response_read_head(struct request *request, struct stream *guest, const char *method,
                            struct http_message *response, struct error *err) MUST_CHECK;
/* Waits for more of the body. */
int port_response_read_body(struct request *request, struct http_message *response,
                            struct error *err) MUST_CHECK;
