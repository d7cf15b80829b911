#include "gateway/upstream/verify.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/net/tls.h"
#include "lib/service/settings.h"

static SSL_CTX *context;

int verify_init(struct error *err)
{
    const char *extra_roots = setting_text(SETTING_UPSTREAM_CA);

    context = tls_context_new(TLS_client_method());
    SSL_CTX_set_default_verify_paths(context);
    if (extra_roots && !SSL_CTX_load_verify_file(context, extra_roots))
        return fail(err, EINVAL, "--upstream-ca: %s cannot be read as certificates", extra_roots);
    return 0;
}

/* Takes ownership of the session. */
static int handshake(struct stream *stream, SSL *session, const char *host, struct error *err)
{
    if (stream->input.length == 0)
        return tls_connect(stream, session, host, err);
    SSL_free(session);
    return fail(err, EPROTO, "TLS: the server spoke first");
}

int verify_server(struct stream *stream, const char *host, const char *protocols, struct error *err)
{
    SSL *session = check_allocation(SSL_new(context));

    SSL_set_alpn_protos(session, (const uint8_t *)protocols, strlen(protocols));
    return handshake(stream, session, host, err) < 0 ? fail_context(err, "verify %s", host) : 0;
}

static X509_STORE *store_of(const char *bundle)
{
    X509_STORE *store = check_allocation(X509_STORE_new());
    BIO *input = check_allocation(BIO_new_mem_buf(bundle, -1));

    for (X509 *root; (root = PEM_read_bio_X509(input, NULL, NULL, "")); X509_free(root))
        X509_STORE_add_cert(store, root);
    BIO_free(input);
    return store;
}

int verify_proxy(struct stream *stream, const struct proxy *proxy, struct error *err)
{
    SSL *session = check_allocation(SSL_new(context));
    struct domain host =
        *proxy->server_name.text ? proxy->server_name : endpoint_host(&proxy->endpoint);

    if (proxy->ca_bundle)
        SSL_set0_verify_cert_store(session, store_of(proxy->ca_bundle));
    return handshake(stream, session, host.text, err);
}
