/*
 * Sends records over a connection. A frame is the record's name, a NUL and its msgpack. It is
 * either a whole packet, or on a stream follows its length as four big-endian bytes.
 */
#pragma once

#include "lib/net/stream.h"
#include "schemas/codec/record.h"

#define MAX_FRAME_SIZE MIB(4)
/* How much of a file or of a program's output one frame carries. */
#define CHUNK_SIZE KIB(60)

/* Appends a frame, without a length. */
void frame_encode(struct buffer *out, struct message message);
/* Decodes a frame. `record` is as for record_decode. An unknown record name gives -ENOSYS. */
int frame_decode(struct bytes frame, void *record, struct error *err) MUST_CHECK;

/* Appends a frame with its length, so that several can be sent in one write. */
void frame_append(struct buffer *out, struct message message);
int frame_send(struct stream *stream, struct message message, struct error *err) MUST_CHECK;
int frame_receive(struct stream *stream, void *record, struct error *err) MUST_CHECK;

/*
 * Fails with the record's own error if it is a `failure`, and with -EBADMSG if it is not a `type`.
 */
int frame_check(const void *record, const struct record_type *type, struct error *err) MUST_CHECK;
/* Receives a frame and checks it with frame_check. `record` may be NULL. */
int frame_expect(struct stream *stream, const struct record_type *type, void *record,
                 struct error *err) MUST_CHECK;
/* Sends a request, and expects the reply `done`. */
int frame_call(struct stream *stream, struct message request, struct error *err) MUST_CHECK;
