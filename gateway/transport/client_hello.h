/* Reads the server name and the offered protocols from a TLS ClientHello. OpenSSL parses it, but
 * sends no reply. */
#pragma once

#include <openssl/ssl.h>

#include "common/network/domain.h"
#include "lib/buffer.h"

#define AUTO_CLIENT_HELLO AUTO(client_hello_done)

enum client_hello_result { HELLO_INCOMPLETE, HELLO_COMPLETE, HELLO_MALFORMED };

/* Initialize it to all zeros. */
struct client_hello {
    struct domain server_name; /* empty if there is none */
    bool has_invalid_name, has_encrypted_name;
    bool offers_http2;

    SSL *reader;
    size_t parsed_length;
};

/* `input` is everything that the client has sent so far. Call it again when there is more. */
enum client_hello_result client_hello_read(struct client_hello *hello, struct bytes input);
void client_hello_done(struct client_hello *hello);
