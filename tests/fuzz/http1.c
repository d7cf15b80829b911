/*
 * An intercepted connection, with a credential: what the guest sends, and after each @@ what the
 * origin sends on one connection.
 * Covers gateway/http/http1.c gateway/secrets/credentials.c
 */
#include "gateway/http/http1.h"
#include "bus/bus.h"
#include "gateway/http/strict_http.h"
#include "gateway/upstream/upstream.h"
#include "tests/fuzz/harness/fuzz.h"

#define SITE "a.test"
#define SECRET "sesame"
#define CREDENTIAL "00000000-0000-0000-0000-000000000000"
#define REQUEST(line) line " HTTP/1.1\r\nHost: " SITE "\r\n"

static struct sandbox sandbox = {.lease_expires_at = NO_DEADLINE};
static struct bytes rest;
static bool guest_knows_secret;
static struct buffer to_origin;

void bus_publish(struct publication publication UNUSED)
{
}

static bool has_parent_segment(const char *target)
{
    return contains((struct bytes){target, strcspn(target, "?")}, "/..");
}

static void check_what_reached_the_origin(void)
{
    AUTO_BUFFER struct buffer sent = to_origin;
    AUTO_STREAM struct stream *stream = stream_of(buffer_bytes(&sent), WHOLE, NULL);
    AUTO_HTTP_MESSAGE struct http_message request = {0};
    struct domain host;
    struct error err;

    to_origin = (struct buffer){0};
    if (sent.length == 0)
        return;
    strict_http_init_request(&request, stream);
    /* The gateway's own headers may push a head that was just within the limits over them. */
    if (strict_http_read_head(&request, &err) < 0) {
        assert(sent.length > 1024);
        return;
    }
    assert(domain_parse_with_port(http_message_header(&request, "Host"), &host, &(int){0}));
    assert(text_equal(host.text, SITE));
    assert(!request.complete || request.upgrade || stream->input.length == 0);
    assert(!text_equal(http_message_header(&request, "Authorization"), SECRET) ||
           guest_knows_secret ||
           (text_after(request.target, "/api") && !has_parent_segment(request.target)));
}

int upstream_connect(struct flow *flow, struct error *err UNUSED)
{
    struct bytes script = take_until(&rest, "@@");

    check_what_reached_the_origin();
    flow->upstream_is_verified = true;
    flow->upstream = stream_of(script, 8 * piece_size(script), &to_origin);
    return 0;
}

void fuzz_set_up(void)
{
    static const char *const hosts[] = {SITE, NULL};
    static const struct credential credential = {1, SECRET, hosts};
    json_auto_t *document = json_parse(
        "{\"egress\":{\"allow\":[{\"domain\":\"" SITE "\"}]},\"network_credential_rules\":[{"
        "\"rule_id\":\"r\",\"destination\":{\"exact_host\":\"" SITE "\",\"path_prefix\":\"/api\"},"
        "\"credential_header_bindings\":[{\"header_name\":\"Authorization\","
        "\"credential_reference_id\":\"" CREDENTIAL "\"}]}]}");
    struct error err;

    assert(policy_parse(document, &sandbox.policy, &(struct policy_path){0}, &err) == 0);
    map_put(&sandbox.credentials, CREDENTIAL, (void *)&credential);

    SEED(REQUEST("GET /api") "Range: bytes=1-\r\n\r\n" REQUEST(
        "HEAD /api/%2e./x") "\r\n"
                            "@@HTTP/1.1 200 OK\r\nEcho: " SECRET
                            "\r\nContent-Length: 9\r\n\r\nan " SECRET
                            "@@HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    SEED(REQUEST("POST /api/a") "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n"
                                "@@HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 "
                                "OK\r\nContent-Encoding: identity\r\n"
                                "Transfer-Encoding: "
                                "chunked\r\n\r\n3\r\nses\r\n3\r\name\r\n0\r\nEcho: " SECRET
                                "\r\n\r\n");
    SEED(REQUEST("GET /api") "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
                             "@@HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: "
                             "websocket\r\n\r\n\x81\1a");
    SEED(REQUEST("GET /api") "Range: bytes=7-8\r\n\r\n"
                             "@@HTTP/1.1 206 OK\r\nContent-Range: bytes 2-13/20\r\nContent-Length: "
                             "12\r\n\r\nan " SECRET " ok");
    SEED("GET /api HTTP/1.0\r\nHost: b.test:443\r\n\r\n@@HTTP/1.0 200 OK\r\n\r\n" SECRET);
}

static void serve(void *flow)
{
    struct error err;

    assert(http1_serve(flow, &err) >= 0 || *err.message);
}

/* WebSocket frames have a target of their own. */
static void check_what_reached_the_guest(struct bytes sent)
{
    struct bytes before_any_upgrade = take_until(&sent, " 101 ");
    AUTO_STREAM struct stream *stream = stream_of(before_any_upgrade, WHOLE, NULL);
    AUTO_HTTP_MESSAGE struct http_message response = {0};
    struct error err;

    assert(!contains(before_any_upgrade, SECRET));
    strict_http_init_response(&response, stream, false);
    if (strict_http_read_head(&response, &err) == 0)
        assert(!contains(buffer_bytes(&response.body), SECRET));
}

void fuzz(struct bytes input)
{
    AUTO_BUFFER struct buffer to_guest = {0};
    struct bytes script = take_until(&input, "@@");
    struct flow flow = {
        .sandbox = &sandbox,
        .port = 443,
        .guest = stream_of(script, 8 * piece_size(script), &to_guest),
        .facts = {CONTENT_HTTPS, {SITE}, IPV4(203, 0, 113, 1), 443, .server_name = {SITE}},
    };

    rest = input;
    guest_knows_secret = contains(script, SECRET);
    run_in_fiber(serve, &flow);
    check_what_reached_the_origin();
    check_what_reached_the_guest(buffer_bytes(&to_guest));
    stream_free(flow.guest);
    stream_free(flow.upstream);
    free(flow.allowed_by);
    free(flow.credential_rule);
}
