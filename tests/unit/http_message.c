/* What the HTTP reader and the gateway accept and refuse, with any version of llhttp. */
#include <string.h>

#include "gateway/http/strict_http.h"
#include "lib/alloc.h"
#include "tests/unit/unit.h"

#define GET "GET / HTTP/1.1\r\n"
#define POST "POST / HTTP/1.1\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define ABC_IN_CHUNKS CHUNKED "3\r\nabc\r\n0\r\n\r\n"

enum reader { REQUEST, RESPONSE, HEAD_RESPONSE, LENIENT_RESPONSE };

struct source {
    struct bytes rest;
    size_t piece_size;
};

static int fill(struct stream *stream, bool *ended, struct error *err UNUSED)
{
    struct source *source = stream->session;
    size_t length =
        source->piece_size < source->rest.length ? source->piece_size : source->rest.length;

    buffer_append(&stream->input, source->rest.data, length);
    source->rest =
        (struct bytes){(const char *)source->rest.data + length, source->rest.length - length};
    *ended = length == 0;
    return 0;
}

/* Reads one message and appends its canonical form, then "|" and the input that is left. */
static int rewrite(enum reader reader, struct source source, struct buffer *out)
{
    static const struct transport transport = {.fill = fill};
    struct stream stream = {.fd = -1, .transport = &transport, .session = &source};
    AUTO_HTTP_MESSAGE struct http_message message = {0};
    struct error err;

    if (reader == REQUEST)
        strict_http_init_request(&message, &stream);
    else
        strict_http_init_response(&message, &stream, reader == HEAD_RESPONSE);
    message.options.lenient = reader == LENIENT_RESPONSE;

    int result = strict_http_read_head(&message, &err);
    while (result == 0 && !message.complete)
        result = http_message_read_body(&message, &err);
    if (result == 0) {
        strict_http_write_head(&message, out);
        strict_http_write_body(&message.body, message.chunked, true, out);
        buffer_printf(out, "|");
        buffer_append(out, stream.input.data, stream.input.length);
        buffer_append(out, source.rest.data, source.rest.length);
    }
    buffer_done(&stream.input);
    return result;
}

static void expect(enum reader reader, struct bytes input, int expected_result,
                   const char *expected)
{
    const size_t piece_sizes[] = {1, 7, SIZE_MAX};

    for (size_t i = 0; i < COUNT(piece_sizes); i++) {
        AUTO_BUFFER struct buffer out = {0};
        int result = rewrite(reader, (struct source){input, piece_sizes[i]}, &out);

        if (result != expected_result)
            print_error("reading %.200s\n", (const char *)input.data);
        assert_int_equal(result, expected_result);
        if (expected)
            assert_string_equal(out.data, expected);
    }
}

#define BYTES(literal) ((struct bytes){literal, sizeof(literal) - 1})
#define REWRITES(reader, input, output) expect(reader, BYTES(input), 0, output)
#define KEEPS(reader, input) REWRITES(reader, input, input "|")
#define REFUSES(reader, input) expect(reader, BYTES(input), -EBADMSG, NULL)

TEST(ordinary_messages_pass_unchanged)
{
    KEEPS(REQUEST, GET "Host: a.test\r\nEmpty: \r\nText: caf\xc3\xa9\tau lait\r\n\r\n");
    KEEPS(REQUEST, POST "Content-Length: 3\r\n\r\nabc");
    KEEPS(REQUEST, POST ABC_IN_CHUNKS);
    KEEPS(REQUEST, "OPTIONS * HTTP/1.0\r\n\r\n");
    KEEPS(REQUEST, "M-SEARCH * HTTP/1.1\r\n\r\n");
    KEEPS(REQUEST, "SOURCE / HTTP/1.2\r\n\r\n");
    KEEPS(REQUEST, "GET /caf\xc3\xa9?q=\xe2\x82\xac\t{|} HTTP/1.1\r\n\r\n");
    KEEPS(RESPONSE, OK ABC_IN_CHUNKS);
    KEEPS(RESPONSE, OK "\r\nuntil the connection closes");
    KEEPS(RESPONSE, "HTTP/1.1 999 Tr\xe8s bien\r\nContent-Length: 0\r\n\r\n");
}

TEST(harmless_variations_are_normalized)
{
    REWRITES(REQUEST, "\r\nGET  /  HTTP/1.1\r\nA:b \t\r\nC:\r\n\r\n", GET "A: b\r\nC: \r\n\r\n|");
    REWRITES(RESPONSE, "HTTP/1.1  200\r\n\r\n", "HTTP/1.1 200 \r\n\r\n|");
    REWRITES(REQUEST, POST CHUNKED "01;a=b;c=\"\\\"\"\r\na\r\n2  \r\nbc\r\n0 ; x\r\n\r\n",
             POST ABC_IN_CHUNKS "|");
    REWRITES(RESPONSE, OK CHUNKED "3\r\nabc\r\n0\r\nA: b\r\n c\nContent-Length: 3\r\n\r\n",
             OK ABC_IN_CHUNKS "|");
}

TEST(input_after_the_message_is_left_alone)
{
    REWRITES(REQUEST, GET "Connection: close\r\n\r\n" GET, GET "Connection: close\r\n\r\n|" GET);
    REWRITES(REQUEST, POST "Content-Length: 1\r\n\r\nab", POST "Content-Length: 1\r\n\r\na|b");
    REWRITES(REQUEST, POST ABC_IN_CHUNKS GET, POST ABC_IN_CHUNKS "|" GET);
    REWRITES(REQUEST, GET "Connection: upgrade\r\nUpgrade: a\r\n\r\nb",
             GET "Connection: upgrade\r\nUpgrade: a\r\n\r\n|b");
    REWRITES(HEAD_RESPONSE, OK CHUNKED "a", OK CHUNKED "|a");
    REWRITES(RESPONSE, "HTTP/1.1 101 A\r\n\r\nb", "HTTP/1.1 101 A\r\n\r\n|b");
    REWRITES(RESPONSE, "HTTP/1.1 199 A\r\n" CHUNKED "b", "HTTP/1.1 199 A\r\n" CHUNKED "|b");
    REWRITES(RESPONSE, "HTTP/1.1 204 A\r\nContent-Length: 1\r\n\r\nb",
             "HTTP/1.1 204 A\r\nContent-Length: 1\r\n\r\n|b");
}

TEST(bad_start_lines_are_refused)
{
    REFUSES(REQUEST, "GET /\r\n\r\n");
    REFUSES(REQUEST, "GET / HTTP/2.0\r\n\r\n");
    REFUSES(REQUEST, "GET / RTSP/1.0\r\n\r\n");
    REFUSES(REQUEST, "GET /a b HTTP/1.1\r\n\r\n");
    REFUSES(REQUEST, "GET\t/ HTTP/1.1\r\n\r\n");
    REFUSES(REQUEST, "get / HTTP/1.1\r\n\r\n");
    REFUSES(REQUEST, "BREW / HTTP/1.1\r\n\r\n");
    REFUSES(REQUEST, "QUERY / HTTP/1.1\r\n\r\n");
    REFUSES(REQUEST, "PLAY / HTTP/1.1\r\n\r\n");
    REFUSES(REQUEST, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    REFUSES(REQUEST, "\r\n\r\n" GET "\r\n");
    REFUSES(RESPONSE, "HTTP/1.1 2000 OK\r\n\r\n");
    REFUSES(RESPONSE, "HTTP/1.1 20 OK\r\n\r\n");
    REFUSES(LENIENT_RESPONSE, "SSH-2.0-with no line ending");
}

TEST(bad_header_lines_are_refused)
{
    REFUSES(REQUEST, "GET / HTTP/1.1\nA: b\r\n\r\n");
    REFUSES(REQUEST, GET "A: b\nC: d\r\n\r\n");
    REFUSES(REQUEST, GET "A: b\rC: d\r\n\r\n");
    REFUSES(REQUEST, GET "A:\rxTransfer-Encoding: chunked\r\n\r\n");
    REFUSES(REQUEST, GET "A: b\r\n\rC: d\r\n\r\n");
    REFUSES(REQUEST, GET "A: b\r\n c\r\n\r\n");
    REFUSES(REQUEST, GET " A: b\r\n\r\n");
    REFUSES(REQUEST, GET "A: b\0c\r\n\r\n");
    REFUSES(REQUEST, GET "A : b\r\n\r\n");
    REFUSES(REQUEST, GET "Content-Length : 0\r\n\r\n");
    REFUSES(REQUEST, GET ": b\r\n\r\n");
    REFUSES(REQUEST, GET "A\r\n\r\n");
    REFUSES(RESPONSE, "HTTP/1.1 200 OK\r\rA: b\r\n\r\n");
    REFUSES(RESPONSE, OK "A: b\n\r\n");
}

TEST(ambiguous_lengths_are_refused)
{
    REFUSES(REQUEST, POST "Content-Length: 3\r\n" ABC_IN_CHUNKS);
    REFUSES(REQUEST, POST "Transfer-Encoding:\r\nContent-Length: 0\r\n\r\n");
    REFUSES(REQUEST, POST "Content-Length: 0\r\nContent-Length: 0\r\n\r\n");
    REFUSES(REQUEST, POST "Content-Length: +1\r\n\r\na");
    REFUSES(REQUEST, POST "Content-Length: 1 1\r\n\r\na");
    REFUSES(REQUEST, POST "Content-Length:\r\n\r\n");
    REFUSES(REQUEST, POST "Content-Length: 18446744073709551615\r\n\r\n");
    REFUSES(REQUEST, POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n");
    REFUSES(REQUEST, POST "Transfer-Encoding: chunked\t\r\n\r\n0\r\n\r\n");
    REFUSES(REQUEST, "POST / HTTP/1.0\r\n" ABC_IN_CHUNKS);
    REFUSES(RESPONSE, OK "Transfer-Encoding: chunked\r\n" ABC_IN_CHUNKS);
    REFUSES(RESPONSE, OK "Transfer-Encoding: chunked\t\r\n\r\n0\r\n\r\n");
}

TEST(bad_chunks_are_refused)
{
    REFUSES(REQUEST, POST CHUNKED "3\nabc\r\n0\r\n\r\n");
    REFUSES(REQUEST, POST CHUNKED "3\rxabc\r\n0\r\n\r\n");
    REFUSES(REQUEST, POST CHUNKED "3;a\nb\r\nabc\r\n0\r\n\r\n");
    REFUSES(REQUEST, POST CHUNKED "3\r\nabcde0\r\n\r\n");
    REFUSES(REQUEST, POST CHUNKED "3\r\nabc\n0\r\n\r\n");
    REFUSES(REQUEST, POST CHUNKED "0x3\r\nabc\r\n0\r\n\r\n");
    REFUSES(REQUEST, POST CHUNKED "\r\n\r\n");
    REFUSES(REQUEST, POST CHUNKED "ffffffffffffffff\r\n");
    REFUSES(REQUEST, POST CHUNKED "10000000000000000\r\n\r\n");
    REFUSES(REQUEST, POST CHUNKED "0\r\n" GET "\r\n");
}

TEST(a_message_that_ends_early_is_not_complete)
{
    expect(REQUEST, BYTES(GET "A: b\r\n"), -ECONNRESET, NULL);
    expect(RESPONSE, BYTES(OK "Content-Length: 3\r\n\r\nab"), -ECONNRESET, NULL);
    expect(RESPONSE, BYTES(OK CHUNKED "3\r\nabc\r\n0\r\n"), -ECONNRESET, NULL);
}

static void expect_repeated(const char *start, const char *middle, int count, const char *end,
                            int result)
{
    AUTO_BUFFER struct buffer input = {0};

    buffer_printf(&input, "%s", start);
    for (int i = 0; i < count; i++)
        buffer_printf(&input, "%s", middle);
    buffer_printf(&input, "%s", end);
    expect(REQUEST, buffer_bytes(&input), result, NULL);
}

TEST(sizes_are_limited)
{
    int longest_value = KIB(64) - (int)strlen(GET "A: \r\n\r\n");

    expect_repeated(GET "A: ", "b", longest_value, "\r\n\r\n", 0);
    expect_repeated(GET "A: ", "b", longest_value + 1, "\r\n\r\n", -EBADMSG);
    expect_repeated(GET, "A: b\r\n", 256, "\r\n", 0);
    expect_repeated(GET, "A: b\r\n", 257, "\r\n", -EBADMSG);
    expect_repeated(POST CHUNKED, "1\r\na\r\n", 40000, "0\r\n\r\n", 0);
    expect_repeated(POST CHUNKED "0;", "a", KIB(64), "\r\n\r\n", -EBADMSG);
    expect_repeated(POST CHUNKED "0\r\n", "A: b\r\n", 20000, "\r\n", -EBADMSG);
}

TEST(the_lenient_reader_accepts_handwritten_responses)
{
    REWRITES(LENIENT_RESPONSE, "\n\nHTTP/1.1 200 OK\nA: b\n c\nD:\n\nbody\n",
             OK "A: b c\r\nD: \r\n\r\nbody\n|");
    REFUSES(LENIENT_RESPONSE, OK "A: b\rC: d\r\n\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_messages_pass_unchanged),
        cmocka_unit_test(harmless_variations_are_normalized),
        cmocka_unit_test(input_after_the_message_is_left_alone),
        cmocka_unit_test(bad_start_lines_are_refused),
        cmocka_unit_test(bad_header_lines_are_refused),
        cmocka_unit_test(ambiguous_lengths_are_refused),
        cmocka_unit_test(bad_chunks_are_refused),
        cmocka_unit_test(a_message_that_ends_early_is_not_complete),
        cmocka_unit_test(sizes_are_limited),
        cmocka_unit_test(the_lenient_reader_accepts_handwritten_responses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
