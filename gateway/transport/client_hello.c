#include "gateway/transport/client_hello.h"

#include <openssl/err.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/net/tls.h"
#include "lib/text.h"

#define MAX_HELLO_LENGTH KIB(64)
/* In the SNI extension, the name follows the list's length and its one entry's type and length. */
#define NAME_OFFSET 5

/* Encrypted ClientHello, and the encrypted SNI that came before it. */
static const unsigned encrypted_name_extensions[] = {0xfe0d, 0xffce};

static size_t read_uint16(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

/* Returns whether the extension is valid. An IPv4 address is valid, but leaves `name` empty. */
static bool read_server_name(const uint8_t *extension, size_t length, struct domain *name)
{
    if (length <= NAME_OFFSET || read_uint16(extension) != length - 2 ||
        extension[2] != TLSEXT_NAMETYPE_host_name ||
        read_uint16(extension + 3) != length - NAME_OFFSET)
        return false;

    AUTO_FREE char *text = xstrndup((const char *)extension + NAME_OFFSET, length - NAME_OFFSET);
    return strlen(text) == length - NAME_OFFSET && text_is_ascii(text) &&
           (ipv4_parse(text, &(uint32_t){0}) || domain_parse(text, name));
}

/* The ALPN extension has the list's length, and then each entry after its own length. */
static bool lists_http2(const uint8_t *extension, size_t length)
{
    for (size_t at = 2; at + strlen(ALPN_HTTP2) <= length; at += 1 + extension[at])
        if (memcmp(extension + at, ALPN_HTTP2, strlen(ALPN_HTTP2)) == 0)
            return true;
    return false;
}

static int on_hello(SSL *reader, int *alert UNUSED, void *argument UNUSED)
{
    struct client_hello *hello = SSL_get_app_data(reader);
    const uint8_t *extension;
    size_t length;

    if (SSL_client_hello_get0_ext(reader, TLSEXT_TYPE_server_name, &extension, &length))
        hello->has_invalid_name = !read_server_name(extension, length, &hello->server_name);
    for (size_t i = 0; i < COUNT(encrypted_name_extensions); i++)
        hello->has_encrypted_name |=
            SSL_client_hello_get0_ext(reader, encrypted_name_extensions[i], &extension, &length);
    if (SSL_client_hello_get0_ext(reader, TLSEXT_TYPE_application_layer_protocol_negotiation,
                                  &extension, &length))
        hello->offers_http2 = lists_http2(extension, length);
    return SSL_CLIENT_HELLO_RETRY;
}

static SSL *reader_new(struct client_hello *hello)
{
    static SSL_CTX *context;

    if (!context) {
        context = check_allocation(SSL_CTX_new(TLS_server_method()));
        SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
        /* OpenSSL reports only the extensions that are registered with it. */
        for (size_t i = 0; i < COUNT(encrypted_name_extensions); i++)
            SSL_CTX_add_custom_ext(context, encrypted_name_extensions[i], SSL_EXT_CLIENT_HELLO,
                                   NULL, NULL, NULL, NULL, NULL);
    }

    SSL *reader = check_allocation(SSL_new(context));
    SSL_set_app_data(reader, hello);
    SSL_set_bio(reader, check_allocation(BIO_new(BIO_s_mem())),
                check_allocation(BIO_new(BIO_s_null())));
    return reader;
}

enum client_hello_result client_hello_read(struct client_hello *hello, struct bytes input)
{
    if (!hello->reader)
        hello->reader = reader_new(hello);
    BIO_write(SSL_get_rbio(hello->reader), (const char *)input.data + hello->parsed_length,
              (int)(input.length - hello->parsed_length));
    hello->parsed_length = input.length;
    ERR_clear_error();

    int status = SSL_get_error(hello->reader, SSL_accept(hello->reader));
    ERR_clear_error();
    if (status == SSL_ERROR_WANT_CLIENT_HELLO_CB)
        return HELLO_COMPLETE;
    return status == SSL_ERROR_WANT_READ && input.length < MAX_HELLO_LENGTH ? HELLO_INCOMPLETE
                                                                            : HELLO_MALFORMED;
}

void client_hello_done(struct client_hello *hello)
{
    SSL_free(hello->reader);
}
