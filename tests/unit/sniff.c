/* Tests how the gateway recognizes a connection's protocol and reads a ClientHello. */
#include <string.h>

#include "gateway/transport/client_hello.h"
#include "gateway/transport/sniff.h"
#include "tests/unit/unit.h"

#define BYTES(literal) ((struct bytes){literal, sizeof(literal) - 1})
#define ENCRYPTED_CLIENT_HELLO 0xfe0d

/* Has OpenSSL write a ClientHello, with an empty extension of that type unless it is 0. */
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

static void expect_hello(const char *sent, unsigned extension, const char *read, bool is_invalid)
{
    AUTO_CLIENT_HELLO struct client_hello hello = {0};
    AUTO_BUFFER struct buffer wire = {0};

    make_hello(sent, extension, &wire);
    for (size_t length = 1; length < wire.length; length++)
        assert_int_equal(client_hello_read(&hello, (struct bytes){wire.data, length}),
                         HELLO_INCOMPLETE);
    assert_int_equal(client_hello_read(&hello, buffer_bytes(&wire)), HELLO_COMPLETE);
    assert_string_equal(hello.server_name.text, read);
    assert_int_equal(hello.has_invalid_name, is_invalid);
    assert_int_equal(hello.has_encrypted_name, extension == ENCRYPTED_CLIENT_HELLO);
}

TEST(a_hello_is_read_byte_by_byte)
{
    expect_hello("Example.COM.", 0, "example.com", false);
    expect_hello(NULL, 0, "", false);
    expect_hello("example.com", 0x1234, "example.com", false);
    expect_hello("example.com", ENCRYPTED_CLIENT_HELLO, "example.com", false);
    expect_hello("example.com/other", 0, "", true);
}

TEST(a_name_with_a_nul_byte_is_invalid)
{
    AUTO_CLIENT_HELLO struct client_hello hello = {0};
    AUTO_BUFFER struct buffer wire = {0};

    make_hello("example.com.other.test", 0, &wire);
    *(char *)memmem(wire.data, wire.length, ".other", strlen(".other")) = '\0';
    assert_int_equal(client_hello_read(&hello, buffer_bytes(&wire)), HELLO_COMPLETE);
    assert_true(hello.has_invalid_name);
}

TEST(http_is_recognized_in_any_spelling)
{
    assert_int_equal(sniff_request(BYTES("GET / HTTP/1.1\r\n")), CONTENT_HTTP);
    assert_int_equal(sniff_request(BYTES("\r\n get\t/\thttp/")), CONTENT_HTTP);
    assert_int_equal(sniff_request(BYTES("GET /index HTT")), CONTENT_UNKNOWN);
    assert_int_equal(sniff_request(BYTES("\x16")), CONTENT_UNKNOWN);
    assert_int_equal(sniff_request(BYTES("\x16\x03")), CONTENT_TLS);
    assert_int_equal(sniff_request(BYTES("SSH-2.0-OpenSSH_9.2 Debian\r\n")), CONTENT_OPAQUE);
    assert_int_equal(sniff_request(BYTES("\0\0\0\x08\x04\xd2\x16\x2f")), CONTENT_OPAQUE);
    assert_true(sniff_is_http_or_tls_response(BYTES("HTTP/1.1 400")));
    assert_false(sniff_is_http_or_tls_response(BYTES("S")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_is_read_byte_by_byte),
        cmocka_unit_test(a_name_with_a_nul_byte_is_invalid),
        cmocka_unit_test(http_is_recognized_in_any_spelling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
