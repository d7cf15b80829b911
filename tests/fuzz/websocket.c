/*
 * An origin's WebSocket frames. wslay must read the same messages after redaction, but masked.
 * Covers gateway/secrets/websocket_redact.c lib/net/websocket.c
 */
#include "lib/net/websocket.h"
#include "gateway/secrets/redact.h"
#include "gateway/secrets/websocket_redact.h"
#include "tests/fuzz/harness/fuzz.h"

#define SECRET "sesame"

void fuzz_set_up(void)
{
    AUTO_BUFFER struct buffer long_frame = {0};

    SEED("\x81\x08" SECRET "!!\x82\x00\x88\x02\x03\xe8");
    SEED("\x01\x03ses\x89\x06" SECRET "\x00\x00\x80\004ames");
    buffer_printf(&long_frame, "\x82\x7e%c%c%257s", 1, 1, SECRET);
    seed(buffer_bytes(&long_frame));
}

static void transcribe(struct stream *origin, struct buffer *to_guest)
{
    AUTO(redactor_done) struct redactor redactor = {0};
    AUTO_STREAM struct stream *guest = stream_of(BYTES(""), WHOLE, to_guest);
    struct sandbox sandbox = {0};
    struct flow flow = {.sandbox = &sandbox, .guest = guest, .upstream = origin};
    struct error err;

    redactor_add(&redactor, SECRET);
    assert(websocket_redact(&flow, origin, guest, &redactor, &err) == 0 || *err.message);
}

void fuzz(struct bytes input)
{
    AUTO_STREAM struct stream *origin = stream_of(input, WHOLE, NULL);
    AUTO_BUFFER struct buffer passed = {0};
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    struct error err;

    assert_splitting_changes_nothing(input, transcribe);
    transcribe(origin, &passed);

    AUTO_STREAM struct stream *direct = stream_of(input, WHOLE, NULL);
    AUTO_STREAM struct stream *redacted = stream_of(buffer_bytes(&passed), WHOLE, NULL);
    AUTO_WEBSOCKET struct websocket *reference = websocket_new(direct, WEBSOCKET_CLIENT);
    AUTO_WEBSOCKET struct websocket *guest = websocket_new(redacted, WEBSOCKET_CLIENT);
    enum websocket_message kind, redacted_kind;
    while (websocket_receive(reference, &kind, &before, &err) == 0 && kind != WEBSOCKET_CLOSED) {
        AUTO_BUFFER struct buffer expected = {0};

        redact_naively(buffer_bytes(&before), TEXTS(SECRET), &expected);
        assert(websocket_receive(guest, &redacted_kind, &after, &err) == 0 &&
               redacted_kind == kind);
        assert(same_bytes(buffer_bytes(&after), buffer_bytes(&expected)));
    }
    while (websocket_receive(guest, &kind, &after, &err) == 0 && kind != WEBSOCKET_CLOSED)
        assert(!contains(buffer_bytes(&after), SECRET));
}
