/* The store is in the JKS format, which every version of Java reads without a password. */
#include "guest/agent/trust/java.h"

#include <nettle/sha1.h>
#include <string.h>

#include "guest/agent/trust/files.h"
#include "guest/agent/trust/system.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2
/* A store's checksum starts with its password in UTF-16, here Java's default, and a fixed text. */
#define CHECKSUM_PREFIX "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

static void add_number(struct buffer *store, uint64_t number, size_t size)
{
    uint64_t big_endian = htobe64(number);

    buffer_append(store, (char *)&big_endian + sizeof(big_endian) - size, size);
}

static void add_text(struct buffer *store, const char *text)
{
    add_number(store, strlen(text), 2);
    buffer_append(store, text, strlen(text));
}

static void add_entry(struct buffer *store, const char *alias, struct bytes certificate)
{
    add_number(store, JKS_TRUSTED_CERTIFICATE, 4);
    add_text(store, alias);
    add_number(store, 0, 8); /* its date */
    add_text(store, "X.509");
    add_number(store, certificate.length, 4);
    buffer_append(store, certificate.data, certificate.length);
}

static void add_checksum(struct buffer *store)
{
    struct sha1_ctx hash;

    sha1_init(&hash);
    sha1_update(&hash, sizeof(CHECKSUM_PREFIX) - 1, (const uint8_t *)CHECKSUM_PREFIX);
    sha1_update(&hash, store->length, (const uint8_t *)store->data);
    sha1_digest(&hash, SHA1_DIGEST_SIZE, buffer_reserve(store, SHA1_DIGEST_SIZE));
    buffer_commit(store, SHA1_DIGEST_SIZE);
}

int java_install_ca(const struct trust *request, struct error *err)
{
    AUTO_BUFFER struct buffer roots = {0};
    AUTO_BUFFER struct buffer certificate = {0};
    AUTO_BUFFER struct buffer store = {0};
    uint32_t count = 0;

    if (request->browsers_only)
        return 0;
    TRY(guest_file_read(BUNDLE, &roots, err));
    add_number(&store, JKS_MAGIC, 4);
    add_number(&store, JKS_VERSION, 4);

    size_t count_offset = store.length;
    add_number(&store, 0, sizeof(count));
    for (const char *rest = roots.data; pem_next_certificate(&rest, &certificate); count++)
        add_entry(&store, DECIMAL(count), buffer_bytes(&certificate));
    memcpy(store.data + count_offset, &(uint32_t){htobe32(count)}, sizeof(count));
    add_checksum(&store);
    return file_replace(JAVA_STORE, buffer_bytes(&store), 0644, err);
}
