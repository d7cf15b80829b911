/*
 * Removes secrets from one HTTP response, of either version. A secret can be found only in bytes
 * that are neither compressed nor cut out of their surroundings, so the filter also decompresses,
 * and widens ranges. A filter without secrets changes nothing.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"
#include "gateway/secrets/byte_range.h"
#include "gateway/secrets/decoder.h"
#include "gateway/secrets/grpc_messages.h"
#include "gateway/secrets/redact.h"

/* A filter that is all zeros may be given to response_filter_done. */
struct response_filter {
    struct redactor redactor;
    bool changes_length; /* only the Content-Length that the head now has, if any, is valid */
    bool finished;       /* the whole body has been returned */

    /* Private. */
    bool is_head_request, has_body, is_grpc;
    struct byte_range range;
    struct decoder *decoder;
    struct grpc_messages messages;
    struct buffer input;
    struct sandbox *sandbox;
    size_t memory; /* its share of the sandbox's decoder_memory */
};

/* Copies the secrets, and changes the request so that its response can be filtered. */
void response_filter_init(struct response_filter *filter, struct sandbox *sandbox,
                          const struct redactor *secrets, struct http_message *request);
void response_filter_done(struct response_filter *filter);
bool response_filter_is_active(const struct response_filter *filter);
/* Whether response_filter_body may need several calls to return what one input holds. */
bool response_filter_is_decoding(const struct response_filter *filter);

/* Masks the secrets in any head or trailers. */
void response_filter_mask_headers(const struct response_filter *filter,
                                  struct http_message *message);
/* Masks a head, and makes a final one describe the body as it will be. Fails if that cannot be. */
int response_filter_head(struct response_filter *filter, struct http_message *response,
                         struct error *err) MUST_CHECK;
/*
 * Puts the next part of the body into `out`, which must be empty. Takes all of `in`, but only when
 * it needs more. `ended` says that nothing follows `in`. If `out` stays empty, then the filter has
 * finished or needs more input.
 */
int response_filter_body(struct response_filter *filter, struct buffer *in, bool ended,
                         struct buffer *out, struct error *err) MUST_CHECK;
