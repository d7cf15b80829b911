/* Reading a ClientHello, by OpenSSL, without answering it. */
#pragma once

#include <openssl/ssl.h>

#include "common/network/domain.h"
#include "lib/buffer.h"

#define AUTO_HELLO AUTO(hello_done)

enum hello_outcome { HELLO_INCOMPLETE, HELLO_READ, HELLO_MALFORMED };

/* All zeros is ready for use. */
struct client_hello {
    struct domain server_name; /* empty if it has none */
    bool hides_name;           /* it has an encrypted one, or one that is no name */

    SSL *reader;
    size_t fed;
};

/* Give it all the bytes so far, each time that there are more. */
enum hello_outcome hello_read(struct client_hello *hello, struct bytes input);
void hello_done(struct client_hello *hello);
