/*
 * One request from the host, as its handler sees it.
 *
 * Each handler is named serve_ followed by the request's record in schemas/records/guest.def. On
 * success a handler sends its own reply. On failure the server sends the error.
 */
#pragma once

#include "schemas/codec/frame.h"

struct call {
    struct stream *stream;
    const void *request;
    const char *error_field; /* a handler may set this to the field that caused its failure */
};

/* Sends a `done` frame. */
int call_send_done(struct call *call, int64_t count, struct error *err) MUST_CHECK;
