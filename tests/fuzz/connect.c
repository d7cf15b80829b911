/*
 * The body of a streaming Connect call, as E2B's SDKs make them.
 * Covers services/api/e2b/envd.c
 */
#include "services/api/e2b/envd.h"
#include "tests/fuzz/harness/fuzz.h"

static struct stream *client;

int http_read(struct http *http UNUSED, struct buffer *body, struct error *err)
{
    bool ended;

    TRY(stream_fill(client, &ended, err));
    buffer_append(body, client->input.data, client->input.length);
    buffer_consume(&client->input, client->input.length);
    return !ended;
}

int http_read_at_least(struct http *http, size_t length, struct buffer *body, struct error *err)
{
    int more = 1;

    while (body->length < length && more > 0)
        more = http_read(http, body, err);
    return more;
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
    int more;

    client = stream;
    while ((more = envd_receive(&envd, &err)) > 0) {
        AUTO_FREE char *message = json_serialize(request.body);

        assert(json_is_object(request.body));
        buffer_printf(transcript, "%s\n", message);
    }
    assert(more == 0 || request.refusal == INVALID_REQUEST);
    buffer_printf(transcript, "%s", more ? err.message : "the end");
    buffer_done(&envd.input);
    json_decref(request.body);
    json_decref(request.details);
}

void fuzz(struct bytes input)
{
    assert_splitting_changes_nothing(input, transcribe);
}
