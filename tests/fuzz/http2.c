/*
 * An intercepted HTTP/2 connection, with a credential. The input is pieces separated by @@, which
 * the guest and the origin send in turn after their settings.
 * Covers gateway/http2/exchange.c gateway/http2/leg.c gateway/http2/session.c
 */
#include "bus/bus.h"
#include "gateway/http2/session.h"
#include "tests/fuzz/harness/fuzz.h"

#define SITE "a.test"
#define SECRET "sesame"
#define CREDENTIAL "00000000-0000-0000-0000-000000000000"

#define FRAME(length, type, flags, stream) "\0\0" length type flags "\0\0\0" stream
#define SETTINGS FRAME("\0", "\4", "\0", "\0")
/* A path of four bytes, and a host of six. */
#define REQUEST(flags, stream, path, host) \
    FRAME("\x10", "\1", flags, stream) "\x83\x87\4\4" path "\1\6" host
#define RESPONSE(flags, stream) FRAME("\x0b", "\1", flags, stream) "\x88\0\1x\6" SECRET
#define TRAILERS(stream) FRAME("\x0a", "\1", "\5", stream) "\0\1y\6" SECRET
#define DATA(flags, stream, three_bytes) FRAME("\3", "\0", flags, stream) three_bytes
#define RESET(stream) FRAME("\4", "\3", "\0", stream) "\0\0\0\x08"
#define GOAWAY FRAME("\x08", "\7", "\0", "\0") "\0\0\0\1\0\0\0\0"
#define FRAME_HEADER_LENGTH 9

static struct sandbox sandbox = {.lease_expires_at = NO_DEADLINE};
static bool guest_knows_secret;

void bus_publish(struct publication publication UNUSED)
{
}

void fuzz_set_up(void)
{
    static const char *const hosts[] = {SITE, NULL};
    static const struct credential credential = {1, SECRET, hosts};
    json_auto_t *document = json_parse(
        "{\"egress\":{\"allow\":[{\"domain\":\"" SITE "\"}]},\"network_credential_rules\":[{"
        "\"rule_id\":\"r\",\"destination\":{\"exact_host\":\"" SITE "\",\"path_prefix\":\"/api\"},"
        "\"credential_header_bindings\":[{\"header_name\":\"X-Key\","
        "\"credential_reference_id\":\"" CREDENTIAL "\"}]}]}");
    struct error err;

    assert(policy_parse(document, &sandbox.policy, &(struct policy_path){0}, &err) == 0);
    map_put(&sandbox.credentials, CREDENTIAL, (void *)&credential);

    SEED(REQUEST("\4", "\1", "/api", SITE) DATA("\1", "\1", "abc") "@@" RESPONSE("\4", "\1")
             DATA("\0", "\1", "ses") DATA("\0", "\1", "ame") TRAILERS("\1"));
    SEED(REQUEST("\5", "\1", "/apx", SITE) REQUEST("\4", "\3", "/api", "b.test")
             REQUEST("\5", "\5", "/api", SITE) "@@" GOAWAY RESPONSE("\5", "\1"));
    SEED(REQUEST("\4", "\1", "/api", SITE) REQUEST("\4", "\3", "/api", SITE) "@@" RESPONSE(
        "\5", "\1") RESET("\1") "@@" RESET("\3") DATA("\0", "\1", "abc"));
}

/* What one peer has been sent. */
struct reader {
    nghttp2_hd_inflater *inflater;
    struct buffer frames;
    bool path_is_covered;
};

static void reader_done(struct reader *reader)
{
    nghttp2_hd_inflate_del(reader->inflater);
    buffer_done(&reader->frames);
}

static void check_field(struct reader *reader, const nghttp2_nv *field, bool is_guest)
{
    const char *name = (const char *)field->name, *value = (const char *)field->value;

    if (is_guest) {
        assert(!strstr(name, SECRET) && !strstr(value, SECRET));
    } else if (text_equal(name, ":authority")) {
        assert(strncasecmp(value, SITE, strlen(SITE)) == 0);
    } else if (text_equal(name, ":path")) {
        reader->path_is_covered = text_after(value, "/api");
    } else {
        assert(!text_equal(name, "host"));
        assert(!text_equal(name, "x-key") || !text_equal(value, SECRET) ||
               reader->path_is_covered || guest_knows_secret);
    }
}

static void check_fields(struct reader *reader, struct bytes block, bool is_last, bool is_guest)
{
    for (int flags = NGHTTP2_HD_INFLATE_EMIT; flags == NGHTTP2_HD_INFLATE_EMIT;) {
        nghttp2_nv field;
        ssize_t used = nghttp2_hd_inflate_hd2(reader->inflater, &field, &flags, block.data,
                                              block.length, is_last);

        assert(used >= 0);
        take(&block, used);
        if (flags & NGHTTP2_HD_INFLATE_EMIT)
            check_field(reader, &field, is_guest);
        if (flags & NGHTTP2_HD_INFLATE_FINAL)
            nghttp2_hd_inflate_end_headers(reader->inflater);
    }
}

static void check_frames(struct reader *reader, bool is_guest)
{
    struct bytes rest = buffer_bytes(&reader->frames);
    AUTO_BUFFER struct buffer first_body = {0};

    if (!is_guest)
        take(&rest, NGHTTP2_CLIENT_MAGIC_LEN);
    assert(nghttp2_hd_inflate_new(&reader->inflater) == 0);
    while (rest.length > 0) {
        const uint8_t *header = take(&rest, FRAME_HEADER_LENGTH).data;
        struct bytes payload = take(&rest, header[0] << 16 | header[1] << 8 | header[2]);

        if (header[3] == NGHTTP2_HEADERS || header[3] == NGHTTP2_CONTINUATION)
            check_fields(reader, payload, header[4] & NGHTTP2_FLAG_END_HEADERS, is_guest);
        if (header[3] == NGHTTP2_DATA && memcmp(header + 5, "\0\0\0\1", 4) == 0)
            buffer_append(&first_body, payload.data, payload.length);
    }
    assert(!is_guest || !contains(buffer_bytes(&first_body), SECRET));
}

static void collect(const struct http2_peer *peer, struct reader *reader)
{
    const uint8_t *data;

    for (ssize_t length;
         !peer->ended && (length = nghttp2_session_mem_send(peer->session, &data)) > 0;)
        buffer_append(&reader->frames, data, length);
}

static bool feed(const struct http2_peer *peer, struct bytes input)
{
    return input.length == 0 ||
           nghttp2_session_mem_recv(peer->session, input.data, input.length) >= 0;
}

void fuzz(struct bytes input)
{
    struct flow flow = {
        .sandbox = &sandbox,
        .port = 443,
        .facts = {CONTENT_HTTPS, {SITE}, IPV4(203, 0, 113, 1), 443, .server_name = {SITE}},
    };
    struct http2_connection connection = {&flow};
    AUTO(reader_done) struct reader guest = {0};
    AUTO(reader_done) struct reader origin = {0};
    struct http2_peer *sender = &connection.guest;

    guest_knows_secret = contains(input, "x-key");
    sessions_open(&connection);
    assert(feed(&connection.guest, BYTES(NGHTTP2_CLIENT_MAGIC SETTINGS)));
    assert(feed(&connection.origin, BYTES(SETTINGS)));
    for (; input.length > 0 && feed(sender, take_until(&input, "@@")); sender = sender->other) {
        collect(&connection.origin, &origin);
        collect(&connection.guest, &guest);
    }
    sessions_end_origin(&connection);
    if (input.length == 0)
        collect(&connection.guest, &guest);
    sessions_close(&connection);
    check_frames(&guest, true);
    check_frames(&origin, false);
    assert(sandbox.stream_count == 0 && sandbox.window_growth == 0 && sandbox.decoder_memory == 0);
    free(flow.allowed_by);
    free(flow.credential_rule);
}
