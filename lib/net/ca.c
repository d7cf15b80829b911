#include "lib/net/ca.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "lib/list.h"
#include "lib/map.h"
#include "lib/net/cidr.h"
#include "lib/net/tls.h"
#include "lib/text.h"

#define CURVE NID_X9_62_prime256v1
#define POINT_SIZE 65
/* One hex digit shorter than the curve's order, so that any such number is a valid private key. */
#define KEY_DIGITS 63
#define SECONDS_PER_DAY (24L * 60 * 60)
#define LEAF_LIFETIME_DAYS 30
#define MAX_CACHED_LEAVES 1024

static EVP_PKEY *ca_key, *leaf_key;
static X509 *ca_cert;
static const char *leaf_name;
static char *ca_pem;
static SSL_CTX *context;
static struct map leaf_cache;
static int64_t cache_expires_us;

static EVP_PKEY *derive_key(const char *secret)
{
    struct digest seed = digest_sign(secret, "authority");
    EC_GROUP *group = check_allocation(EC_GROUP_new_by_curve_name(CURVE));
    EC_POINT *point = check_allocation(EC_POINT_new(group));
    OSSL_PARAM_BLD *builder = check_allocation(OSSL_PARAM_BLD_new());
    EVP_PKEY_CTX *key_context = check_allocation(EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL));
    uint8_t public[POINT_SIZE];
    BIGNUM *private = NULL;
    EVP_PKEY *key = NULL;

    seed.text[KEY_DIGITS] = '\0';
    BN_hex2bn(&private, seed.text);
    EC_POINT_mul(group, point, private, NULL, NULL, NULL);
    EC_POINT_point2oct(group, point, POINT_CONVERSION_UNCOMPRESSED, public, sizeof(public), NULL);
    OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, OBJ_nid2sn(CURVE), 0);
    OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_PRIV_KEY, private);
    OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, public, sizeof(public));

    OSSL_PARAM *parameters = check_allocation(OSSL_PARAM_BLD_to_param(builder));
    EVP_PKEY_fromdata_init(key_context);
    EVP_PKEY_fromdata(key_context, &key, EVP_PKEY_KEYPAIR, parameters);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    EVP_PKEY_CTX_free(key_context);
    BN_clear_free(private);
    EC_POINT_free(point);
    EC_GROUP_free(group);
    return key;
}

static X509 *certificate_new(const char *common_name, EVP_PKEY *key, uint64_t serial)
{
    X509 *certificate = check_allocation(X509_new());

    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial);
    X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                               (const uint8_t *)common_name, -1, -1, 0);
    X509_set_pubkey(certificate, key);
    return certificate;
}

/* `extensions` alternates names and values. */
static void sign(X509 *certificate, const char *const *extensions)
{
    X509V3_CTX extension_context;

    X509_set_issuer_name(certificate, X509_get_subject_name(ca_cert));
    X509V3_set_ctx(&extension_context, ca_cert, certificate, NULL, NULL, 0);
    for (; *extensions; extensions += 2) {
        X509_EXTENSION *extension = check_allocation(
            X509V3_EXT_nconf(NULL, &extension_context, extensions[0], extensions[1]));

        X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    X509_sign(certificate, ca_key, EVP_sha256());
}

static char *pem_of(const X509 *certificate)
{
    BIO *memory = check_allocation(BIO_new(BIO_s_mem()));
    char *data;

    PEM_write_bio_X509(memory, certificate);

    size_t length = BIO_get_mem_data(memory, &data);
    char *pem = xstrndup(data, length);
    BIO_free(memory);
    return pem;
}

static int choose_protocol(SSL *session, const uint8_t **chosen, uint8_t *length,
                           const uint8_t *offered, unsigned offered_length, void *argument UNUSED)
{
    const char *supported = SSL_get_app_data(session) ?: ALPN_HTTP1;

    return SSL_select_next_proto((uint8_t **)chosen, length, (const uint8_t *)supported,
                                 strlen(supported), offered,
                                 offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

int ca_init(const char *secret, const char *name, const char *constraints, struct error *err)
{
    AUTO_FREE char *common_name = xasprintf("%s authority", name);
    char serial[16];

    leaf_name = name;
    ca_key = derive_key(secret);
    leaf_key = EVP_EC_gen(OBJ_nid2sn(CURVE));
    if (!ca_key || !leaf_key)
        return fail(err, EIO, "OpenSSL cannot make a P-256 key");

    /* NSS refuses a new key's certificate if it has the old one's name and serial number. */
    ca_cert = certificate_new(
        common_name, ca_key,
        strtoull(FORMAT(serial, "%s", digest_sign(secret, "serial").text), NULL, 16));
    ASN1_TIME_set_string_X509(X509_getm_notBefore(ca_cert), "20200101000000Z");
    ASN1_TIME_set_string_X509(X509_getm_notAfter(ca_cert), "21200101000000Z");
    sign(ca_cert, TEXTS("basicConstraints", "critical,CA:TRUE,pathlen:0", "keyUsage",
                        "critical,keyCertSign,cRLSign", "subjectKeyIdentifier", "hash",
                        constraints ? "nameConstraints" : NULL, constraints));
    ca_pem = pem_of(ca_cert);

    context = tls_context_new(TLS_server_method());
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    /* Disable session resumption, which could carry state from one sandbox to another. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    return 0;
}

const char *ca_certificate(void)
{
    return ca_pem;
}

static X509 *leaf_new(const char *names)
{
    uint64_t serial;

    random_bytes(&serial, sizeof(serial));

    X509 *leaf = certificate_new(leaf_name, leaf_key, serial | 2);
    X509_gmtime_adj(X509_getm_notBefore(leaf), -SECONDS_PER_DAY);
    X509_gmtime_adj(X509_getm_notAfter(leaf), LEAF_LIFETIME_DAYS * SECONDS_PER_DAY);
    sign(leaf, TEXTS("basicConstraints", "critical,CA:FALSE", "keyUsage",
                     "critical,digitalSignature", "extendedKeyUsage", "serverAuth",
                     "authorityKeyIdentifier", "keyid", "subjectAltName", names));
    return leaf;
}

static X509 *leaf_for(const char *names)
{
    X509 *leaf;

    if (leaf_cache.count == MAX_CACHED_LEAVES || wall_us() >= cache_expires_us) {
        MAP_EACH (&leaf_cache, leaf)
            X509_free(leaf);
        map_done(&leaf_cache);
        cache_expires_us = wall_us() + SECONDS(SECONDS_PER_DAY) * 1000;
    }
    leaf = map_get(&leaf_cache, names) ?: leaf_new(names);
    map_put(&leaf_cache, names, leaf);
    return leaf;
}

SSL *ca_session_new_for_names(const char *names)
{
    SSL *session = check_allocation(SSL_new(context));

    SSL_use_cert_and_key(session, leaf_for(names), leaf_key, NULL, true);
    return session;
}

SSL *ca_session_new(const char *subject, const char *protocols)
{
    AUTO_FREE char *name =
        xasprintf("%s:%s", ipv4_parse(subject, &(uint32_t){0}) ? "IP" : "DNS", subject);
    SSL *session = ca_session_new_for_names(name);

    SSL_set_app_data(session, protocols);
    return session;
}
