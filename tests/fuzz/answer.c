/*
 * The answer of a service in a guest, which the API passes on from a port.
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
    AUTO_ANSWER struct answer answer = {0};
    struct request request = {0};
    struct error err;
    json_t *header;
    size_t index;

    answer_begin(&answer, false);
    while (!answer.is_whole)
        if (answer_read_more(&answer, &request, guest, &err) < 0) {
            assert(request.refusal == UPSTREAM_ERROR);
            return;
        }
    buffer_printf(transcript, "%d %ld\n", answer.parser.status_code, answer.length);
    json_array_foreach (answer.headers, index, header) {
        const char *name = json_string_value(json_array_get(header, 0));
        const char *value = json_string_value(json_array_get(header, 1));

        assert(!strpbrk(name, "\r\n:") && !strpbrk(value, "\r\n"));
        buffer_printf(transcript, "%s: %s\n", name, value);
    }
    assert(answer.length == UNKNOWN_LENGTH || answer.body.length <= (size_t)answer.length);
    buffer_append(transcript, answer.body.data, answer.body.length);
}

void fuzz(struct bytes input)
{
    assert_splitting_changes_nothing(input, transcribe);
}
