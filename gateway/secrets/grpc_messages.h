/*
 * Follows the messages in a body of gRPC, gRPC-Web or Connect, which share one framing. A message
 * may be compressed by itself, and its end is the point at which the client needs all of it.
 */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/error.h"

#define MAX_DECOMPRESSED_MESSAGE MIB(16)

struct grpc_messages {
    char *encoding;   /* of compressed messages, or NULL; the owner frees it */
    size_t remaining; /* of the message that is being passed on */
};

/*
 * Moves messages from `in` to `out`, decompressed. Leaves in `in` an incomplete prefix or
 * compressed message, and may leave more if it has appended anything.
 */
int grpc_messages_read(struct grpc_messages *messages, struct buffer *in, struct buffer *out,
                       struct error *err) MUST_CHECK;
