/*
 * A response with a secret in its body. The input is the guest's Range, the origin's Content-Range,
 * its Content-Encoding, its grpc-encoding and its body, separated by @@.
 * Covers gateway/secrets/response_filter.c gateway/secrets/byte_range.c gateway/secrets/decoder.c
 * gateway/secrets/grpc_messages.c
 */
#include "gateway/secrets/response_filter.h"

#include "tests/fuzz/harness/fuzz.h"

#define SECRET "sesame"
#define MAX_OUTPUT MIB(1)
/* "an sesame", in three formats. */
#define DEFLATED "\x78\x9c\x4b\xcc\x53\x28\x4e\x2d\x4e\xcc\x4d\x05\x00\x10\x5e\x03\x6e"
#define ZSTD "\x28\xb5\x2f\xfd\x20\x09\x49\0\0an " SECRET
#define BROTLI \
    "\x0b\x04\x80" \
    "an " SECRET "\x03"

static struct sandbox sandbox;
static struct redactor secrets;

void fuzz_set_up(void)
{
    redactor_add(&secrets, SECRET);
    SEED("bytes=7-8@@bytes 2-13/20@@@@@@an " SECRET " ok");
    SEED("bytes=-2@@bytes 2-8/9@@@@@@ " SECRET);
    SEED("bytes=9-@@bytes 4-8/9@@@@@@esame");
    SEED("@@@@deflate@@@@" DEFLATED);
    SEED("@@@@zstd@@@@" ZSTD ZSTD);
    SEED("@@@@br@@@@" BROTLI);
    SEED("@@@@@@deflate@@\0\0\0\0\6" SECRET "\1\0\0\0\x11" DEFLATED);
}

static void take_header(struct bytes *input, struct http_message *message, const char *name)
{
    AUTO_FREE char *value = text_of(take_until(input, "@@"));

    if (*value)
        http_message_add_header(message, name, value);
}

/* Returns whether the whole body passed. */
static bool filter_body(struct response_filter *filter, struct bytes body, struct buffer *out)
{
    AUTO_BUFFER struct buffer in = {0};
    AUTO_BUFFER struct buffer part = {0};
    size_t piece = piece_size(body);
    struct error err;

    while (!filter->finished && out->length < MAX_OUTPUT) {
        if (response_filter_body(filter, &in, body.length == 0, &part, &err) < 0)
            return false;
        if (part.length == 0) {
            struct bytes next = take(&body, piece);

            assert(in.length == 0 && (next.length > 0 || filter->finished));
            buffer_append(&in, next.data, next.length);
        }
        buffer_move(&part, out);
    }
    return filter->finished;
}

/*
 * Whatever surrounds the origin's range, the guest must get what it would get of the whole. So put
 * each part of the secret next to the range in turn.
 */
static void check_range(const struct http_message *response, int64_t skipped, struct bytes body,
                        struct bytes passed)
{
    const char *range = http_message_header(response, "Content-Range");
    bool is_at_start = text_after(range, "bytes 0-") != NULL;

    assert(text_equal(http_message_header(response, "Content-Length"), DECIMAL(passed.length)));
    for (size_t length = 0; passed.length > 0 && length < strlen(SECRET); length++) {
        AUTO_BUFFER struct buffer whole = {0};
        AUTO_BUFFER struct buffer masked = {0};

        if (length > 0 && (is_at_start || skipped < (int64_t)strlen(SECRET) - 1))
            break;
        buffer_append(&whole, SECRET, length);
        buffer_append(&whole, body.data, body.length);
        redact_naively(buffer_bytes(&whole), TEXTS(SECRET), &masked);
        assert(same_bytes(passed, (struct bytes){masked.data + length + skipped, passed.length}));
    }
}

void fuzz(struct bytes input)
{
    AUTO_HTTP_MESSAGE struct http_message request = {.method = HTTP_GET};
    AUTO_HTTP_MESSAGE struct http_message response = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct response_filter filter;
    struct error err;

    take_header(&input, &request, "Range");
    take_header(&input, &response, "Content-Range");
    response.status = response.headers.count ? HTTP_STATUS_PARTIAL_CONTENT : HTTP_STATUS_OK;
    take_header(&input, &response, "Content-Encoding");
    take_header(&input, &response, "grpc-encoding");
    response_filter_init(&filter, &sandbox, &secrets, &request);
    if (response_filter_head(&filter, &response, &err) == 0) {
        int64_t skipped = filter.range.to_skip;

        if (filter_body(&filter, input, &out) && filter.range.trims)
            check_range(&response, skipped, input, buffer_bytes(&out));
        assert(!contains(buffer_bytes(&out), SECRET));
    }
    response_filter_done(&filter);
    assert(sandbox.decoder_memory == 0);
}
