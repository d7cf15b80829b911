#include "cli/cluster/nats_auth.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/digest.h"
#include "lib/json.h"
#include "lib/service/settings.h"
#include "schemas/events.h"

#define AUTO_NKEY AUTO(nkey_done)
#define KEY_SIZE 32
#define SIGNATURE_SIZE 64
#define UNLIMITED (-1)
#define JWT_VERSION 2
#define BASE32_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"

/* The first letter of a public key. */
enum role { ACCOUNT = 'A', OPERATOR = 'O', USER = 'U' };

struct nkey {
    EVP_PKEY *pair;
    char public[57];
};

static void nkey_done(struct nkey *key)
{
    EVP_PKEY_free(key->pair);
}

/* CRC-16/XMODEM. */
static uint16_t crc16(const uint8_t *bytes, size_t length)
{
    uint16_t sum = 0;

    for (size_t i = 0; i < length; i++) {
        sum ^= bytes[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            sum = sum & 0x8000 ? (sum << 1) ^ 0x1021 : sum << 1;
    }
    return sum;
}

/*
 * Derives an Ed25519 key from --bus-key and a name. NATS writes a public key in base32, with its
 * role before it and a checksum after it.
 */
static struct nkey nkey_derive(enum role role, const char *name)
{
    struct digest secret = digest_sign(setting_required(SETTING_BUS_KEY), name);
    uint8_t seed[KEY_SIZE], raw[1 + KEY_SIZE + 2 + 1] = {(role - 'A') << 3};
    struct nkey key = {0};

    SHA256((const uint8_t *)secret.text, strlen(secret.text), seed);
    key.pair =
        check_allocation(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed, KEY_SIZE));
    EVP_PKEY_get_raw_public_key(key.pair, raw + 1, &(size_t){KEY_SIZE});

    uint16_t sum = crc16(raw, 1 + KEY_SIZE);
    raw[1 + KEY_SIZE] = sum & 0xff;
    raw[2 + KEY_SIZE] = sum >> 8;
    for (size_t i = 0; i < sizeof(key.public) - 1; i++) {
        /* A digit's 5 bits may span two bytes. `raw` has a spare byte for the last digit. */
        size_t bit = 5 * i;
        unsigned two_bytes = raw[bit / 8] << 8 | raw[bit / 8 + 1];

        key.public[i] = BASE32_DIGITS[(two_bytes >> (11 - bit % 8)) & 31];
    }
    return key;
}

static void append_base64url(struct buffer *out, const void *data, size_t length)
{
    AUTO_BUFFER struct buffer standard = {0};

    base64_encode(&standard, (struct bytes){data, length});
    for (const char *c = standard.data; *c && *c != '='; c++)
        buffer_append(out, *c == '+' ? "-" : *c == '/' ? "_" : c, 1);
}

/* Returns a signed JWT, which the caller frees. Takes `nats_claims`. */
static char *jwt_sign(const struct nkey *issuer, const struct nkey *subject, const char *name,
                      json_t *nats_claims)
{
    static const char header[] = "{\"typ\":\"JWT\",\"alg\":\"ed25519-nkey\"}";
    EVP_MD_CTX *signer = check_allocation(EVP_MD_CTX_new());
    uint8_t signature[SIGNATURE_SIZE];
    struct buffer token = {0};

    json_object_set_new(nats_claims, "version", json_integer(JWT_VERSION));

    json_auto_t *claims =
        json_pack("{s:I,s:s,s:s,s:s,s:o}", "iat", (json_int_t)(wall_us() / 1000000), "iss",
                  issuer->public, "sub", subject->public, "name", name, "nats", nats_claims);
    AUTO_FREE char *text = json_serialize(claims);
    append_base64url(&token, header, strlen(header));
    buffer_printf(&token, ".");
    append_base64url(&token, text, strlen(text));

    EVP_DigestSignInit(signer, NULL, NULL, NULL, issuer->pair);
    EVP_DigestSign(signer, signature, &(size_t){SIGNATURE_SIZE}, (uint8_t *)token.data,
                   token.length);
    EVP_MD_CTX_free(signer);
    buffer_printf(&token, ".");
    append_base64url(&token, signature, SIGNATURE_SIZE);
    return buffer_take_text(&token);
}

/* NATS treats a missing limit as zero, so each must be set to unlimited explicitly. */
static json_t *set_unlimited(json_t *nats_claims, const char *const *names)
{
    for (; *names; names++)
        json_object_set_new(nats_claims, *names, json_integer(UNLIMITED));
    return nats_claims;
}

static char *account_jwt_new(const struct nkey *issuer, const struct nkey *account,
                             const char *name, bool uses_jetstream)
{
    json_t *limits = set_unlimited(json_pack("{s:b}", "wildcards", true),
                                   TEXTS("subs", "data", "payload", "conn", "imports", "exports"));

    if (uses_jetstream)
        set_unlimited(limits, TEXTS("mem_storage", "disk_storage", "streams", "consumer"));
    return jwt_sign(issuer, account, name,
                    json_pack("{s:s,s:o}", "type", "account", "limits", limits));
}

void nats_auth_configure(struct buffer *configuration)
{
    AUTO_NKEY struct nkey root = nkey_derive(OPERATOR, "operator");
    AUTO_NKEY struct nkey system = nkey_derive(ACCOUNT, "system");
    AUTO_NKEY struct nkey account = nkey_derive(ACCOUNT, "account");
    AUTO_FREE char *operator_jwt =
        jwt_sign(&root, &root, "berth", json_pack("{s:s}", "type", "operator"));
    AUTO_FREE char *system_jwt = account_jwt_new(&root, &system, "system", false);
    AUTO_FREE char *account_jwt = account_jwt_new(&root, &account, "berth", true);

    buffer_printf(configuration,
                  "operator: \"%s\"\nsystem_account: %s\nresolver: MEMORY\n"
                  "resolver_preload {\n  %s: \"%s\"\n  %s: \"%s\"\n}\n",
                  operator_jwt, system.public, system.public, system_jwt, account.public,
                  account_jwt);
}

/* Takes `permissions`. */
static char *user_jwt_new(const char *name, json_t *permissions)
{
    AUTO_NKEY struct nkey account = nkey_derive(ACCOUNT, "account");
    AUTO_NKEY struct nkey user = nkey_derive(USER, name);
    json_t *nats_claims =
        set_unlimited(json_pack("{s:s,s:b}", "type", "user", "bearer_token", true),
                      TEXTS("subs", "data", "payload"));

    json_object_update_new(nats_claims, permissions);
    return jwt_sign(&account, &user, name, nats_claims);
}

char *nats_auth_credential(const char *node_id)
{
    if (!node_id)
        return user_jwt_new("control plane", json_object());

    AUTO_FREE char *name = xasprintf("node %s", node_id);
    json_auto_t *own_subjects = json_pack("{s:[s++]}", "allow", SUBJECT_ROOT ".", node_id, ".>");
    return user_jwt_new(name, json_pack("{s:O,s:O}", "pub", own_subjects, "sub", own_subjects));
}

char *nats_auth_read_only_credential(void)
{
    return user_jwt_new("listener", json_pack("{s:{s:[s]},s:{s:[s]}}", "pub", "deny", ">", "sub",
                                              "allow", SUBJECT_ROOT ".>"));
}
