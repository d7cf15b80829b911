/*
 * The body of a streaming Connect call, as E2B's SDKs make them.
 * Covers services/api/e2b/envd.c
 */
#include "services/api/e2b/envd.h"
#include "tests/fuzz/harness/fuzz.h"

static struct stream *client;

int http_read_body(struct http *http UNUSED, struct buffer *body, bool *ended, struct error *err)
{
    TRY(stream_fill(client, ended, err));
    buffer_append(body, client->input.data, client->input.length);
    buffer_consume(&client->input, client->input.length);
    return 0;
}

int http_read_at_least(struct http *http, size_t length, struct buffer *body, struct error *err)
{
    for (bool ended = false; body->length < length && !ended;)
        TRY(http_read_body(http, body, &ended, err));
    return 0;
}

void fuzz_set_up(void)
{
    SEED("\0\0\0\0\x0c{\"start\":{}}\0\0\0\0\x15{\"data\":[\"\\u0000\",1]}\2\0\0\0\0");
}

static void transcribe(struct stream *stream, struct buffer *transcript)
{
    struct request request = {&(struct http){0}, .details = json_array()};
    struct envd envd = {.request = &request};
    struct error err;
    bool ended;
    int result;

    client = stream;
    while ((result = envd_receive(&envd, &ended, &err)) == 0 && !ended) {
        AUTO_FREE char *message = json_serialize(request.body);

        assert(json_is_object(request.body));
        buffer_printf(transcript, "%s\n", message);
    }
    assert(result == 0 || request.refusal == INVALID_REQUEST);
    buffer_printf(transcript, "%s", result ? err.message : "the end");
    buffer_done(&envd.input);
    json_decref(request.body);
    json_decref(request.details);
}

void fuzz(struct bytes input)
{
    assert_splitting_changes_nothing(input, transcribe);
}
