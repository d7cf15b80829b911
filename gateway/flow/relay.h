/* Copies bytes between a flow's two streams without inspecting them. */
#pragma once

#include "gateway/flow/flow.h"

/* From this many bytes on, it is faster to set up a pipe and splice than to copy. */
#define MIN_SPLICE_LENGTH KIB(256)

/* While only the server is being read, the guest's socket is checked this often. */
#define GUEST_CHECK_INTERVAL SECONDS(15)

/* Forwards what `from` sends until it ends. A failure to write to `to` is -EPIPE. */
typedef int relay_function(struct flow *flow, struct stream *from, struct stream *to, void *context,
                           struct error *err);

/* Forwards the bytes unchanged. It needs no context. */
relay_function relay_copy;

/*
 * Splices up to `*remaining` bytes, or fewer if `from` ends, and subtracts them from `*remaining`.
 * The input buffer of `from` must be empty. If the streams use TLS or no large pipe is available,
 * does nothing and sets `*spliced` to false.
 */
int relay_splice(struct flow *flow, struct stream *from, struct stream *to, uint64_t *remaining,
                 bool *spliced, struct error *err) MUST_CHECK;

/*
 * Copies from the guest to the upstream server, while `to_guest` forwards the other direction.
 * Returns when both directions have ended or one has failed.
 */
int relay_run(struct flow *flow, relay_function *to_guest, void *context, struct error *err)
    MUST_CHECK;
