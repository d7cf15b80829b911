#include "gateway/secrets/websocket_redact.h"

#include <sys/param.h>

#include "gateway/secrets/redact.h"

/* RFC 6455, section 5.2. */
#define FINAL 0x80
#define RESERVED 0x70
#define CONTROL 0x08
#define OPCODE 0x0f
#define MASKED 0x80
#define LENGTH_IN_TWO_BYTES 126
#define LENGTH_IN_EIGHT_BYTES 127
/* A longer frame is passed on as fragments of this size. */
#define MAX_PART_LENGTH KIB(256)

static size_t extended_length_size(uint8_t length_code)
{
    if (length_code == LENGTH_IN_EIGHT_BYTES)
        return 8;
    return length_code == LENGTH_IN_TWO_BYTES ? 2 : 0;
}

static int read_header(struct stream *from, uint8_t *flags, uint64_t *length, struct error *err)
{
    uint8_t bytes[8];

    TRY(stream_require(from, 2, err));
    buffer_drain(&from->input, bytes, 2);
    *flags = bytes[0];
    *length = bytes[1];
    if (*flags & RESERVED || *length & MASKED ||
        (*flags & CONTROL && extended_length_size(*length)))
        return fail(err, EPROTO, "the origin sent a WebSocket frame that cannot be read");

    size_t size = extended_length_size(*length);
    TRY(stream_require(from, size, err));
    buffer_drain(&from->input, bytes, size);
    if (size > 0)
        *length = 0;
    for (size_t i = 0; i < size; i++)
        *length = *length << 8 | bytes[i];
    return 0;
}

static int write_frame(struct flow *flow, uint8_t flags, struct bytes payload, struct error *err)
{
    uint8_t code = payload.length > UINT16_MAX ? LENGTH_IN_EIGHT_BYTES
                                               : MIN(payload.length, LENGTH_IN_TWO_BYTES);
    AUTO_BUFFER struct buffer frame = {0};

    buffer_append(&frame, (uint8_t[]){flags, code}, 2);
    for (size_t i = extended_length_size(code); i-- > 0;)
        buffer_append(&frame, &(uint8_t){payload.length >> 8 * i}, 1);
    buffer_append(&frame, payload.data, payload.length);
    return flow_write(flow, flow->guest, buffer_bytes(&frame), err);
}

static int forward_frame(struct flow *flow, struct stream *from, struct redactor *redactor,
                         struct error *err)
{
    uint64_t remaining;
    uint8_t flags;

    TRY(read_header(from, &flags, &remaining, err));
    do {
        AUTO_BUFFER struct buffer part = {0};
        size_t length = MIN(remaining, (uint64_t)MAX_PART_LENGTH);

        TRY(stream_require(from, length, err));
        buffer_commit(&part, buffer_drain(&from->input, buffer_reserve(&part, length), length));
        remaining -= length;
        if (flags & CONTROL)
            redact_whole(redactor, &part);
        else
            redact_part(redactor, &part, flags & FINAL && remaining == 0);
        TRY(write_frame(flow, remaining ? flags & ~FINAL : flags, buffer_bytes(&part), err));
        flags &= ~OPCODE;
    } while (remaining > 0);
    return 0;
}

int websocket_redact(struct flow *flow, struct stream *from, struct stream *to UNUSED,
                     void *context, struct error *err)
{
    for (;;) {
        bool ended = false;

        if (from->input.length == 0)
            TRY(stream_fill(from, &ended, err));
        if (ended)
            return 0;
        TRY(forward_frame(flow, from, context, err));
    }
}
