/* Sends a response as a stream of server-sent events. */
#pragma once

#include "services/api/http/request.h"

/* Call sse_keep_alive when nothing has been sent for this long. */
#define SSE_KEEPALIVE_INTERVAL SECONDS(15)
#define NO_EVENT_ID 0

/* Reads the Last-Event-ID header. `*id` keeps its value if there is none. */
int sse_last_id(struct request *request, int64_t *id, struct error *err) MUST_CHECK;
void sse_begin(struct request *request, unsigned status);
/* Sends one event, and takes ownership of `data`. `id` may be NO_EVENT_ID. */
int sse_send(struct request *request, const char *name, int64_t id, json_t *data, struct error *err)
    MUST_CHECK;
/* Like sse_send, for JSON that is already serialized on one line. */
int sse_send_text(struct request *request, const char *name, int64_t id, struct bytes data,
                  struct error *err) MUST_CHECK;
/* Sends a comment, so that proxies keep the connection open. */
int sse_keep_alive(struct request *request, struct error *err) MUST_CHECK;
