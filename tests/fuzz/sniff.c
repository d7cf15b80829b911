/*
 * The first bytes of a guest's connection: which protocol they are, and a ClientHello's name.
 * Covers gateway/transport/client_hello.c gateway/transport/sniff.c
 */
#include "gateway/transport/sniff.h"
#include "gateway/http/strict_http.h"
#include "gateway/transport/client_hello.h"
#include "tests/fuzz/harness/fuzz.h"

/* The rest of a handshake message whose extensions have that length. */
#define HELLO_BODY(length) \
    "\3\3" \
    "0123456789abcdef0123456789abcdef" \
    "\0" \
    "\0\2\x13\1" \
    "\1\0" \
    "\0" length
#define SERVER_NAME \
    "\0\0" \
    "\0\x0b" \
    "\0\x09" \
    "\0" \
    "\0\6" \
    "a.test"

void fuzz_set_up(void)
{
    SEED("\x16\3\1\0\x3e"
         "\1\0\0\x3a" HELLO_BODY("\x0f") SERVER_NAME);
    /* In two records, and with an encrypted ClientHello. */
    SEED("\x16\3\1\0\4"
         "\1\0\0\x3e"
         "\x16\3\1\0\x3e" HELLO_BODY("\x13") SERVER_NAME "\xfe\x0d\0\0");
    SEED("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
    SEED("\r\n get\t/index\r\n");
    SEED("SSH-2.0-OpenSSH_9.2 Debian\r\n");
    SEED("\0\0\0\x08\x04\xd2\x16\x2f"); /* PostgreSQL's request for TLS */
}

static void transcribe_hello(struct stream *guest, struct buffer *transcript)
{
    AUTO_CLIENT_HELLO struct client_hello hello = {0};
    enum client_hello_result outcome = HELLO_INCOMPLETE;
    struct domain again;
    struct error err;

    while (outcome == HELLO_INCOMPLETE && stream_read_more(guest, &err) == 0)
        outcome = client_hello_read(&hello, buffer_bytes(&guest->input));
    buffer_printf(transcript, "%d %d %d %d %s", outcome, hello.has_invalid_name,
                  hello.has_encrypted_name, hello.offers_http2, hello.server_name.text);
    assert(!*hello.server_name.text || (domain_parse(hello.server_name.text, &again) &&
                                        text_equal(again.text, hello.server_name.text)));
}

static void transcribe_content(struct stream *guest, struct buffer *transcript)
{
    enum content content = CONTENT_UNKNOWN;
    struct error err;

    while (content == CONTENT_UNKNOWN && stream_read_more(guest, &err) == 0)
        content = sniff_request(buffer_bytes(&guest->input));
    buffer_printf(transcript, "%d", content);
}

void fuzz(struct bytes input)
{
    AUTO_STREAM struct stream *guest = stream_of(input, WHOLE, NULL);
    AUTO_HTTP_MESSAGE struct http_message request = {0};
    enum content content = sniff_request(input);
    struct error err;

    assert_splitting_changes_nothing(input, transcribe_content);
    if (content == CONTENT_TLS)
        assert_splitting_changes_nothing(input, transcribe_hello);
    /* Whatever parses as an HTTP request must be recognized as HTTP. */
    strict_http_init_request(&request, guest);
    if (strict_http_read_head(&request, &err) == 0)
        assert(content == CONTENT_HTTP);
}
