/*
 * The HTTP client for S3 and STS, which reuses its connections. Requests block, and may be sent
 * from any thread.
 */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/list.h"

#define AUTO_S3_RESPONSE AUTO(s3_http_response_done)

struct s3_http_request {
    const char *method, *url;
    const struct list *headers; /* of "Name: value"; may be NULL */
    struct bytes body;
    size_t limit;       /* the maximum length of the response's body */
    bool without_proxy; /* ignore any proxy that the environment names */
};

struct s3_http_response {
    long status;
    struct buffer body;
    int64_t modified_us; /* from Last-Modified; negative if that is absent */
    char region[64];     /* from x-amz-bucket-region; empty if that is absent */
};

/* Call this once, before any other thread sends a request. */
void s3_http_set_up(void);
/*
 * Succeeds whatever the HTTP status. Fails with -EFBIG if the body is over the limit, and with
 * -ENOTCONN if no complete response arrives.
 */
int s3_http_send(struct s3_http_request request, struct s3_http_response *response,
                 struct error *err) MUST_CHECK;
void s3_http_response_done(struct s3_http_response *response);

/* Appends `text` to `url`, escaped as one component. */
void url_append_escaped(struct buffer *url, const char *text);
