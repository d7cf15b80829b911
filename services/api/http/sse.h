/* Server-sent events. */
#pragma once

#include "services/api/http/request.h"

/* Send a comment when there has been nothing else for this long. */
#define SSE_KEEPALIVE_INTERVAL SECONDS(15)
#define NO_EVENT_ID 0

/* Leaves `id` alone if the request has no Last-Event-ID. */
int sse_last_id(struct request *request, int64_t *id, struct error *err) MUST_CHECK;
void sse_begin(struct request *request, unsigned status);
/* Takes `data`. */
int sse_send(struct request *request, const char *name, int64_t id, json_t *data, struct error *err)
    MUST_CHECK;
/* `data` is JSON on one line. */
int sse_send_text(struct request *request, const char *name, int64_t id, struct bytes data,
                  struct error *err) MUST_CHECK;
int sse_keep_alive(struct request *request, struct error *err) MUST_CHECK;
