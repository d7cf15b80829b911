#include "cli/ssh/host_key.h"

#include <endian.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>

#include "cli/ssh/options.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "lib/os/file.h"

#define KEY_TYPE "ssh-ed25519"
#define KEY_SIZE 32
#define PADDING_BLOCK_SIZE 8

/* If several connections race to create it, link(2) lets only the first succeed. */
static int create_secret(const char *path, struct error *err)
{
    AUTO_FREE char *directory = ssh_directory();
    AUTO_FREE char *temporary = xasprintf("%s.%s", path, id_new("").text);
    struct token secret = token_new();

    TRY(directory_make(directory, 0700, err));
    TRY(file_replace_durably(temporary, (struct bytes){secret.text, strlen(secret.text)}, 0600,
                             err));

    int result = link(temporary, path) < 0 && errno != EEXIST ? fail_errno(err, "%s", path) : 0;
    unlink(temporary);
    return result;
}

static int load_secret(struct buffer *secret, struct error *err)
{
    AUTO_FREE char *directory = ssh_directory();
    AUTO_FREE char *path = xasprintf("%s/secret", directory);

    if (!file_exists(path))
        TRY(create_secret(path, err));
    TRY(file_read(path, KIB(1), secret, err));
    if (secret->length < KEY_SIZE)
        return fail(err, EINVAL, "%s is damaged; delete it, and a new one will be made", path);
    return 0;
}

/* These write the types of RFC 4251. */
static void put_uint32(struct buffer *out, uint32_t number)
{
    buffer_append(out, &(uint32_t){htobe32(number)}, sizeof(number));
}

static void put_string(struct buffer *out, const void *data, size_t length)
{
    put_uint32(out, length);
    buffer_append(out, data, length);
}

static void put_text(struct buffer *out, const char *text)
{
    put_string(out, text, strlen(text));
}

/* OpenSSH's PROTOCOL.key describes the format. `pair` is the private key, then the public. */
static void write_private_file(struct buffer *file, const uint8_t pair[static 2 * KEY_SIZE],
                               struct bytes public_blob)
{
    static const char magic[] = "openssh-key-v1";
    AUTO_BUFFER struct buffer keys = {0};
    AUTO_BUFFER struct buffer whole = {0};

    /* Two equal numbers, by which a reader would detect a wrong passphrase. */
    put_uint32(&keys, 0);
    put_uint32(&keys, 0);
    buffer_append(&keys, public_blob.data, public_blob.length);
    put_string(&keys, pair, (size_t)2 * KEY_SIZE);
    put_text(&keys, ""); /* comment */
    for (uint8_t padding = 1; keys.length % PADDING_BLOCK_SIZE != 0; padding++)
        buffer_append(&keys, &padding, 1);

    buffer_append(&whole, magic, sizeof(magic));
    put_text(&whole, "none"); /* cipher */
    put_text(&whole, "none"); /* key derivation */
    put_text(&whole, "");     /* its options */
    put_uint32(&whole, 1);    /* number of keys */
    put_string(&whole, public_blob.data, public_blob.length);
    put_string(&whole, keys.data, keys.length);

    buffer_printf(file, "-----BEGIN OPENSSH PRIVATE KEY-----\n");
    base64_encode(file, buffer_bytes(&whole));
    buffer_printf(file, "\n-----END OPENSSH PRIVATE KEY-----\n");
}

int host_key_derive(const char *sandbox_id, struct host_key *key, struct error *err)
{
    AUTO_BUFFER struct buffer secret = {0};
    AUTO_BUFFER struct buffer public_blob = {0};
    uint8_t pair[2 * KEY_SIZE];

    TRY(load_secret(&secret, err));
    check_allocation(HMAC(EVP_sha256(), secret.data, (int)secret.length,
                          (const uint8_t *)sandbox_id, strlen(sandbox_id), pair, NULL));

    EVP_PKEY *derived = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, pair, KEY_SIZE);
    bool has_public_key =
        derived && EVP_PKEY_get_raw_public_key(derived, pair + KEY_SIZE, &(size_t){KEY_SIZE});
    EVP_PKEY_free(derived);
    if (!has_public_key)
        return fail(err, ENOTSUP, "OpenSSL cannot make an Ed25519 key on this machine");

    put_text(&public_blob, KEY_TYPE);
    put_string(&public_blob, pair + KEY_SIZE, KEY_SIZE);
    buffer_printf(&key->public_line, KEY_TYPE " ");
    base64_encode(&key->public_line, buffer_bytes(&public_blob));
    write_private_file(&key->private_file, pair, buffer_bytes(&public_blob));
    return 0;
}

void host_key_done(struct host_key *key)
{
    buffer_done(&key->private_file);
    buffer_done(&key->public_line);
}
