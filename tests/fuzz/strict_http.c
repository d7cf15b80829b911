/*
 * The gateway's HTTP messages, read as a guest's requests and as an origin's responses.
 * Covers gateway/http/strict_http.c lib/net/http_message.c
 */
#include "gateway/http/strict_http.h"
#include "gateway/transport/sniff.h"
#include "tests/fuzz/harness/fuzz.h"

static enum llhttp_type type;

void fuzz_set_up(void)
{
    SEED(
        "GET / HTTP/1.1\r\nHost: a.test\r\n\r\nHEAD /b HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    SEED("PUT /a HTTP/1.1\r\nHost: a.test\r\nContent-Length: 3 \r\n\r\nabc");
    SEED("POST /a?b HTTP/1.1\r\nHost: a.test\r\nEmpty:\r\nTransfer-Encoding: chunked\r\n\r\n"
         "3;x=y\r\nabc\r\n0\r\nTrailer: z\r\n\r\n");
    SEED("GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
    SEED("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
    SEED("HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n");
    SEED("HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\nHTTP/1.0 200 OK\r\n\r\nto the end");
}

/* Returns whether a whole message came. */
static bool rewrite(struct stream *stream, struct buffer *out)
{
    AUTO_HTTP_MESSAGE struct http_message message = {0};
    struct error err;

    if (type == HTTP_REQUEST)
        strict_http_init_request(&message, stream);
    else
        strict_http_init_response(&message, stream, false);
    if (strict_http_read_head(&message, &err) < 0)
        return false;
    while (!message.complete)
        if (http_message_read_body(&message, &err) < 0)
            return false;
    strict_http_write_head(&message, out);
    strict_http_write_body(&message.body, message.chunked, true, out);
    return true;
}

/* If a server found other message boundaries, the guest could smuggle a request past the policy. */
static void assert_reads_the_same_again(struct bytes written)
{
    AUTO_STREAM struct stream *stream = stream_of(written, WHOLE, NULL);
    AUTO_BUFFER struct buffer again = {0};

    assert(rewrite(stream, &again) && stream->input.length == 0);
    assert(same_bytes(written, buffer_bytes(&again)));
    assert(type == HTTP_REQUEST ? sniff_request(written) == CONTENT_HTTP
                                : sniff_is_http_or_tls_response(written));
}

static void transcribe(struct stream *stream, struct buffer *transcript)
{
    for (;;) {
        AUTO_BUFFER struct buffer written = {0};

        if (!rewrite(stream, &written))
            return;
        assert_reads_the_same_again(buffer_bytes(&written));
        buffer_append(transcript, written.data, written.length);
    }
}

void fuzz(struct bytes input)
{
    for (type = HTTP_REQUEST; type <= HTTP_RESPONSE; type++)
        assert_splitting_changes_nothing(input, transcribe);
}
