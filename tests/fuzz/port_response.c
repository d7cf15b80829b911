/*
 * The HTTP response of a service in a guest, which the API passes on from a port.
 * Covers services/api/ports/response_parser.c
 */
#include "services/api/ports/response_parser.h"
#include "tests/fuzz/harness/fuzz.h"

void fuzz_set_up(void)
{
    SEED("HTTP/1.1 103 Hints\r\nLink: a\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: "
         "2\r\nA:\r\n\r\nok");
    SEED("HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\nok\r\n0\r\nTrailer: b\r\n\r\n");
    SEED("HTTP/1.0 404 No\nFolded: a\n b\n\nto the end");
    SEED("HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n\x81\0");
}

static void transcribe(struct stream *guest, struct buffer *transcript)
{
    AUTO_HTTP_MESSAGE struct http_message response = {0};
    struct request request = {0};
    struct error err;
    int result = port_response_read_head(&request, guest, "GET", &response, &err);

    while (result == 0 && !response.complete)
        result = port_response_read_body(&request, &response, &err);
    if (result < 0) {
        assert(request.refusal == UPSTREAM_ERROR);
        return;
    }
    buffer_printf(transcript, "%d %ld\n", response.status, response.content_length);
    for (size_t i = 0; i < response.headers.count; i++) {
        const struct http_header *header = response.headers.items[i];

        assert(!strpbrk(header->name, "\r\n:") && !strpbrk(header->value, "\r\n"));
        buffer_printf(transcript, "%s: %s\n", header->name, header->value);
    }
    assert(response.content_length == HTTP_NO_CONTENT_LENGTH ||
           response.body.length <= (size_t)response.content_length);
    buffer_append(transcript, response.body.data, response.body.length);
}

void fuzz(struct bytes input)
{
    assert_splitting_changes_nothing(input, transcribe);
}
