/* Serves the requests of schemas/records/guest.def to the host. */
#pragma once

#include "schemas/codec/frame.h"

/* A request in hand. A handler sends its own answer, unless it fails. */
struct call {
    struct stream *stream;
    const void *request;
    const char *faulty_field; /* for a handler that fails to set */
};

int server_start(struct error *err) MUST_CHECK;
int call_done(struct call *call, int64_t count, struct error *err) MUST_CHECK;
