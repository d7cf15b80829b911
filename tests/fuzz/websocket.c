/*
 * An origin's WebSocket frames. wslay must read the same messages after scrubbing, but masked.
 * Covers gateway/http/websocket_redact.c lib/net/websocket.c
 */
#include "lib/net/websocket.h"
#include "gateway/http/redact.h"
#include "gateway/http/websocket_redact.h"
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
    AUTO(scrubber_done) struct scrubber scrubber = {0};
    AUTO_STREAM struct stream *guest = stream_of(BYTES(""), WHOLE, to_guest);
    struct sandbox sandbox = {0};
    struct flow flow = {.sandbox = &sandbox, .guest = guest, .upstream = origin};
    struct error err;

    scrubber_add(&scrubber, SECRET);
    assert(websocket_scrub(&flow, origin, guest, &scrubber, &err) == 0 || *err.message);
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
    AUTO_STREAM struct stream *scrubbed = stream_of(buffer_bytes(&passed), WHOLE, NULL);
    AUTO_WEBSOCKET struct websocket *reference = websocket_new(direct, WEBSOCKET_CLIENT);
    AUTO_WEBSOCKET struct websocket *guest = websocket_new(scrubbed, WEBSOCKET_CLIENT);
    enum websocket_message kind, scrubbed_kind;
    while (websocket_receive(reference, &kind, &before, &err) == 0 && kind != WEBSOCKET_CLOSED) {
        AUTO_BUFFER struct buffer expected = {0};

        redact_naively(buffer_bytes(&before), TEXTS(SECRET), &expected);
        assert(websocket_receive(guest, &scrubbed_kind, &after, &err) == 0 &&
               scrubbed_kind == kind);
        assert(same_bytes(buffer_bytes(&after), buffer_bytes(&expected)));
    }
    while (websocket_receive(guest, &kind, &after, &err) == 0 && kind != WEBSOCKET_CLOSED)
        assert(!holds(buffer_bytes(&after), SECRET));
}
