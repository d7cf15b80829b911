#include "schemas/codec/frame.h"

#include <endian.h>
#include <string.h>

#define MAX_ERRNO 4095

void frame_encode(struct buffer *out, struct message message)
{
    buffer_append(out, message.type->name, strlen(message.type->name) + 1);
    record_encode(out, message);
}

int frame_decode(struct bytes frame, void *record, struct error *err)
{
    const char *name = frame.data;
    size_t name_size = strnlen(name, frame.length) + 1;

    if (name_size > frame.length)
        return fail(err, EBADMSG, "a frame has no name");

    const struct record_type *type = record_type_named(name);
    if (!type)
        return fail(err, ENOSYS, "'%.64s' is not a message that this version knows", name);
    return record_decode(type, (struct bytes){name + name_size, frame.length - name_size}, NULL,
                         record, err);
}

void frame_append(struct buffer *out, struct message message)
{
    size_t start = out->length;
    uint32_t length = 0;

    buffer_append(out, &length, sizeof(length));
    frame_encode(out, message);
    length = htobe32(out->length - start - sizeof(length));
    memcpy(out->data + start, &length, sizeof(length));
}

int frame_send(struct stream *stream, struct message message, struct error *err)
{
    AUTO_BUFFER struct buffer out = {0};

    frame_append(&out, message);
    return stream_write(stream, out.data, out.length, err);
}

int frame_receive(struct stream *stream, void *record, struct error *err)
{
    uint32_t length;

    TRY(stream_require(stream, sizeof(length), err));
    memcpy(&length, stream->input.data, sizeof(length));
    length = be32toh(length);
    if (length > MAX_FRAME_SIZE)
        return fail(err, EBADMSG, "a frame of %u bytes is too large", length);
    TRY(stream_require(stream, sizeof(length) + length, err));

    int result =
        frame_decode((struct bytes){stream->input.data + sizeof(length), length}, record, err);
    buffer_consume(&stream->input, sizeof(length) + length);
    return result;
}

int frame_check(const void *record, const struct record_type *type, struct error *err)
{
    const struct failure *failure = RECORD_AS(failure, record);

    if (failure)
        return fail(err, failure->code > 0 && failure->code <= MAX_ERRNO ? (int)failure->code : EIO,
                    "%s", failure->message);
    if (record_type_of(record) != type)
        return fail(err, EBADMSG, "expected %s, but received %s", type->name,
                    record_type_of(record)->name);
    return 0;
}

int frame_expect(struct stream *stream, const struct record_type *type, void *record,
                 struct error *err)
{
    AUTO_RECORD void *discarded = NULL;
    void **reply = record ?: &discarded;

    TRY(frame_receive(stream, reply, err));
    return frame_check(*reply, type, err);
}

int frame_call(struct stream *stream, struct message request, struct error *err)
{
    TRY(frame_send(stream, request, err));
    return frame_expect(stream, TYPE(done), NULL, err);
}
