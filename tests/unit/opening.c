/* The gateway's readers of what a guest sends first: the sniffer, the ClientHello, an HTTP head. */
#include <string.h>

#include "gateway/hello.h"
#include "gateway/message.h"
#include "gateway/sniff.h"
#include "tests/unit/unit.h"

#define BYTES(literal) ((struct bytes){literal, sizeof(literal) - 1})
#define ENCRYPTED_CLIENT_HELLO 0xfe0d
#define MUTATIONS 3000

/* One that OpenSSL sends, with an empty extension of that type unless it is 0. */
static void make_hello(const char *server_name, unsigned extension, struct buffer *out)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    BIO *sent = BIO_new(BIO_s_mem());
    char *data;

    if (extension)
        SSL_CTX_add_custom_ext(context, extension, SSL_EXT_CLIENT_HELLO, NULL, NULL, NULL, NULL,
                               NULL);

    SSL *client = SSL_new(context);
    SSL_set_bio(client, BIO_new(BIO_s_mem()), sent);
    SSL_set_tlsext_host_name(client, server_name);
    SSL_connect(client);

    size_t length = BIO_get_mem_data(sent, &data);
    buffer_append(out, data, length);
    SSL_free(client);
    SSL_CTX_free(context);
}

static void expect_hello(const char *sent, unsigned extension, const char *read, bool hides_name)
{
    AUTO_HELLO struct client_hello hello = {0};
    AUTO_BUFFER struct buffer wire = {0};

    make_hello(sent, extension, &wire);
    for (size_t length = 1; length < wire.length; length++)
        assert_int_equal(hello_read(&hello, (struct bytes){wire.data, length}), HELLO_INCOMPLETE);
    assert_int_equal(hello_read(&hello, buffer_bytes(&wire)), HELLO_READ);
    assert_string_equal(hello.server_name.text, read);
    assert_int_equal(hello.hides_name, hides_name);
}

TEST(a_hello_is_read_byte_by_byte)
{
    expect_hello("Example.COM.", 0, "example.com", false);
    expect_hello(NULL, 0, "", false);
    expect_hello("example.com", 0x1234, "example.com", false);
    expect_hello("example.com", ENCRYPTED_CLIENT_HELLO, "example.com", true);
    expect_hello("example.com/other", 0, "", true);
}

TEST(a_name_with_a_nul_in_it_is_no_name)
{
    AUTO_HELLO struct client_hello hello = {0};
    AUTO_BUFFER struct buffer wire = {0};

    make_hello("example.com.other.test", 0, &wire);
    *(char *)memmem(wire.data, wire.length, ".other", strlen(".other")) = '\0';
    assert_int_equal(hello_read(&hello, buffer_bytes(&wire)), HELLO_READ);
    assert_true(hello.hides_name);
}

TEST(http_is_known_however_it_is_spelled)
{
    assert_int_equal(sniff_request(BYTES("GET / HTTP/1.1\r\n")), CONTENT_HTTP);
    assert_int_equal(sniff_request(BYTES("\r\n get\t/\thttp/")), CONTENT_HTTP);
    assert_int_equal(sniff_request(BYTES("GET /index HTT")), CONTENT_UNKNOWN);
    assert_int_equal(sniff_request(BYTES("\x16")), CONTENT_UNKNOWN);
    assert_int_equal(sniff_request(BYTES("\x16\x03")), CONTENT_TLS);
    assert_int_equal(sniff_request(BYTES("SSH-2.0-OpenSSH_9.2 Debian\r\n")), CONTENT_OPAQUE);
    assert_int_equal(sniff_request(BYTES("\0\0\0\x08\x04\xd2\x16\x2f")), CONTENT_OPAQUE);
    assert_true(sniff_is_web_reply(BYTES("HTTP/1.1 400")));
    assert_false(sniff_is_web_reply(BYTES("S")));
}

static void mutate(struct buffer *bytes)
{
    static unsigned seed;

    for (int count = 1 + rand_r(&seed) % 3; count > 0; count--)
        bytes->data[rand_r(&seed) % bytes->length] =
            (char)(rand_r(&seed) % 2 ? rand_r(&seed) : "\r\n\t :0"[rand_r(&seed) % 7]);
}

TEST(a_damaged_hello_gives_a_sound_name_or_none)
{
    AUTO_BUFFER struct buffer sound = {0};

    make_hello("example.com", 0, &sound);
    for (int i = 0; i < MUTATIONS; i++) {
        AUTO_HELLO struct client_hello hello = {0};
        AUTO_BUFFER struct buffer wire = {0};

        buffer_append(&wire, sound.data, sound.length);
        mutate(&wire);
        if (hello_read(&hello, buffer_bytes(&wire)) == HELLO_READ && *hello.server_name.text)
            assert_true(domain_parse(hello.server_name.text, &(struct domain){0}));
    }
}

/* Fails unless `in` starts with a whole request. */
static bool rewrite(struct bytes in, struct buffer *out)
{
    int ends[2];
    struct error err;

    assert_int_equal(pipe(ends), 0);
    close(ends[1]);

    AUTO_STREAM struct stream *stream = stream_new(ends[0]);
    AUTO_HTTP struct http_message request = {stream};
    buffer_append(&stream->input, in.data, in.length);
    if (http_read_head(&request, HTTP_REQUEST, &err) < 0 || !request.complete)
        return false;
    http_write_head(&request, out);
    http_write_body(&request, out);
    return true;
}

TEST(what_is_passed_on_of_a_damaged_request_reads_the_same_again)
{
    struct bytes sound = BYTES("POST /a?b HTTP/1.1\r\nHost: a.test\r\nEmpty:\r\nTransfer-Encoding: "
                               "chunked\r\n\r\n3;x=y\r\nabc\r\n0\r\nTrailer: z\r\n\r\n");
    int passed = 0;

    for (int i = 0; i < 10 * MUTATIONS; i++) {
        AUTO_BUFFER struct buffer wire = {0};
        AUTO_BUFFER struct buffer once = {0};
        AUTO_BUFFER struct buffer twice = {0};

        buffer_append(&wire, sound.data, sound.length);
        mutate(&wire);
        if (!rewrite(buffer_bytes(&wire), &once))
            continue;
        passed++;
        assert_true(rewrite(buffer_bytes(&once), &twice));
        assert_int_equal(once.length, twice.length);
        assert_memory_equal(once.data, twice.data, once.length);
    }
    assert_true(passed > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_is_read_byte_by_byte),
        cmocka_unit_test(a_name_with_a_nul_in_it_is_no_name),
        cmocka_unit_test(http_is_known_however_it_is_spelled),
        cmocka_unit_test(a_damaged_hello_gives_a_sound_name_or_none),
        cmocka_unit_test(what_is_passed_on_of_a_damaged_request_reads_the_same_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
