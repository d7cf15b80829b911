/*
 * Records on a connection. A frame is the record's name, a NUL and its msgpack: alone in a packet,
 * or on a stream after its length as four big-endian bytes.
 */
#pragma once

#include "lib/net/stream.h"
#include "schemas/codec/record.h"

#define MAX_FRAME_SIZE MIB(4)
/* How much of a file or of a program's output one frame carries. */
#define CHUNK_SIZE KIB(60)

void frame_encode(struct buffer *out, struct message message);
/* `record` as for record_decode. An unknown name is -ENOSYS. */
int frame_decode(struct bytes frame, void *record, struct error *err) MUST_CHECK;

/* Adds a frame and its length to `out`, so that several can go in one write. */
void frame_append(struct buffer *out, struct message message);
int frame_send(struct stream *stream, struct message message, struct error *err) MUST_CHECK;
int frame_receive(struct stream *stream, void *record, struct error *err) MUST_CHECK;

/* Fails as the record says if it is a `failure`, and with -EBADMSG if it is not of `type`. */
int frame_check(const void *record, const struct record_type *type, struct error *err) MUST_CHECK;
/* Receives and checks. `record` may be NULL. */
int frame_expect(struct stream *stream, const struct record_type *type, void *record,
                 struct error *err) MUST_CHECK;
/* Sends, and expects `done`. */
int frame_call(struct stream *stream, struct message request, struct error *err) MUST_CHECK;
