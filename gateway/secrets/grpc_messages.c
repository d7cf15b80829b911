#include "gateway/secrets/grpc_messages.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

#include "gateway/secrets/decoder.h"

#define COMPRESSED 0x01
/* These mark the last message, in Connect and in gRPC-Web. */
#define END_FLAGS 0x82

struct __attribute__((packed)) prefix {
    uint8_t flags;
    uint32_t length; /* in network byte order */
};

static int fail_too_large(struct error *err)
{
    return fail(err, EPROTO, "a compressed message is larger than %ld bytes",
                MAX_DECOMPRESSED_MESSAGE);
}

static int decompress(const char *encoding, struct bytes message, struct buffer *out,
                      struct error *err)
{
    AUTO_DECODER struct decoder *decoder = NULL;
    AUTO_BUFFER struct buffer in = {0};
    size_t previous_length;

    TRY(decoder_new(encoding ?: "", &decoder, err));
    buffer_append(&in, message.data, message.length);
    do {
        previous_length = out->length;
        TRY(decoder_run(decoder, &in, out, err));
        if (out->length > MAX_DECOMPRESSED_MESSAGE)
            return fail_too_large(err);
    } while (out->length > previous_length);
    return decoder_check_end(decoder, err);
}

/* Does nothing until `in` has the whole message. */
static int move_compressed(const char *encoding, struct prefix prefix, struct buffer *in,
                           struct buffer *out, struct error *err)
{
    AUTO_BUFFER struct buffer plain = {0};
    size_t length = ntohl(prefix.length);

    if (length > MAX_DECOMPRESSED_MESSAGE)
        return fail_too_large(err);
    if (in->length < sizeof(prefix) + length)
        return 0;
    TRY(decompress(encoding, (struct bytes){in->data + sizeof(prefix), length}, &plain, err));
    buffer_consume(in, sizeof(prefix) + length);
    buffer_append(out, &(struct prefix){prefix.flags & ~COMPRESSED, htonl(plain.length)},
                  sizeof(prefix));
    buffer_move(&plain, out);
    return 0;
}

int grpc_messages_read(struct grpc_messages *messages, struct buffer *in, struct buffer *out,
                       struct error *err)
{
    struct prefix prefix;

    while (in->length > 0) {
        if (messages->remaining == 0) {
            if ((uint8_t)*in->data & ~(COMPRESSED | END_FLAGS))
                return fail(err, EPROTO, "the origin sent a gRPC message that cannot be read");
            if (in->length < sizeof(prefix))
                return 0;
            memcpy(&prefix, in->data, sizeof(prefix));
            if (prefix.flags & COMPRESSED)
                return move_compressed(messages->encoding, prefix, in, out, err);
            messages->remaining = sizeof(prefix) + ntohl(prefix.length);
        }

        size_t length = MIN(messages->remaining, in->length);
        buffer_append(out, in->data, length);
        buffer_consume(in, length);
        messages->remaining -= length;
    }
    return 0;
}
