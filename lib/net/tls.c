#include "lib/net/tls.h"

#include <assert.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define READ_SIZE KIB(64)

SSL_CTX *tls_context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = check_allocation(SSL_CTX_new(method));

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Many peers close without a close_notify. The protocols above TLS have their own framing. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_read_ahead(context, true);
    SSL_CTX_set_default_read_buffer_len(context, READ_SIZE);
    return context;
}

static int fail_tls(const SSL *session, struct error *err)
{
    long verification = SSL_get_verify_result(session);
    const char *reason = verification != X509_V_OK ? X509_verify_cert_error_string(verification)
                                                   : ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    return fail(err, EPROTO, "TLS: %s", reason ?: "the connection closed");
}

/* Returns whether the session is still reading the bytes that arrived before TLS was attached. */
static bool is_reading_buffered_input(const SSL *session)
{
    return BIO_method_type(SSL_get_rbio(session)) == BIO_TYPE_MEM;
}

/* Given the result of an OpenSSL call, waits until the call can be retried, or fails. */
static int wait_for_retry(struct stream *stream, int result, struct error *err)
{
    SSL *session = stream->session;
    int need = SSL_get_error(session, result);

    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
        return fail_tls(session, err);
    if (need == SSL_ERROR_WANT_READ && is_reading_buffered_input(session))
        SSL_set_rfd(session, stream->fd);

    int waited =
        fiber_wait_fd(stream->fd, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, stream->deadline);
    return waited < 0 ? fail_result(err, waited, "TLS") : 0;
}

/* Whether input is buffered in the session, or in another session that carries it. */
static bool has_pending(SSL *session)
{
    while (!SSL_has_pending(session)) {
        BIO *input = SSL_get_rbio(session);

        if (BIO_method_type(input) != BIO_TYPE_SSL)
            return false;
        BIO_get_ssl(input, &session);
    }
    return true;
}

static int fill(struct stream *stream, bool *ended, struct error *err)
{
    SSL *session = stream->session;
    /* Let other fibers run first, as a plain stream does. */
    int waited = has_pending(session) || is_reading_buffered_input(session)
                     ? fiber_sleep(0)
                     : fiber_wait_fd(stream->fd, POLLIN, stream->deadline);

    if (waited < 0)
        return fail_result(err, waited, "read");
    for (;;) {
        char *space = buffer_reserve(&stream->input, READ_SIZE);
        int length = 0, result;

        ERR_clear_error();
        do
            result = SSL_read(session, space + length, (int)READ_SIZE - length);
        while (result > 0 && (length += result) < READ_SIZE && SSL_has_pending(session));
        buffer_commit(&stream->input, length);
        *ended = length == 0 && SSL_get_error(session, result) == SSL_ERROR_ZERO_RETURN;
        if (length > 0 || *ended)
            return 0;
        TRY(wait_for_retry(stream, result, err));
    }
}

/* The close_notify may have been read with the last data, and then nothing more will arrive. */
static int fill_unless_ended(struct stream *stream, bool *ended, struct error *err)
{
    if (stream->input.length == 0)
        buffer_done(&stream->input);
    *ended = SSL_get_shutdown(stream->session) & SSL_RECEIVED_SHUTDOWN;
    return *ended ? 0 : fill(stream, ended, err);
}

static int write_all(struct stream *stream, const void *data, size_t length, struct error *err)
{
    ERR_clear_error();
    while (length > 0 && !SSL_write_ex(stream->session, data, length, &(size_t){0}))
        TRY(wait_for_retry(stream, 0, err));
    return 0;
}

static void finish(struct stream *stream)
{
    struct error err;

    ERR_clear_error();
    for (int result; (result = SSL_shutdown(stream->session)) < 0;)
        if (wait_for_retry(stream, result, &err) < 0)
            return;
}

static void free_session(void *session)
{
    SSL_free(session);
}

static void attach(struct stream *stream, SSL *session)
{
    static const struct transport transport = {
        .fill = fill_unless_ended,
        .write = write_all,
        .finish = finish,
        .free = free_session,
    };

    if (stream->transport) {
        BIO *carrier = check_allocation(BIO_new(BIO_f_ssl()));

        assert(stream->transport == &transport && stream->input.length == 0);
        BIO_set_ssl(carrier, stream->session, BIO_CLOSE);
        SSL_set_bio(session, carrier, carrier);
        stream->session = session;
        return;
    }
    stream->transport = &transport;
    stream->session = session;
    SSL_set_fd(session, stream->fd);
    if (stream->input.length == 0)
        return;

    BIO *buffered = check_allocation(BIO_new(BIO_s_mem()));
    BIO_write(buffered, stream->input.data, (int)stream->input.length);
    SSL_set0_rbio(session, buffered);
    buffer_done(&stream->input);
}

static int handshake(struct stream *stream, struct error *err)
{
    ERR_clear_error();
    for (int result; (result = SSL_do_handshake(stream->session)) <= 0;) {
        if (wait_for_retry(stream, result, err) < 0) {
            /* Make later writes fail. Otherwise they would resume the handshake and wait. */
            SSL_set_shutdown(stream->session, SSL_SENT_SHUTDOWN);
            return failed(err);
        }
    }
    return 0;
}

int tls_accept(struct stream *stream, SSL *session, struct error *err)
{
    attach(stream, session);
    SSL_set_accept_state(session);
    return handshake(stream, err);
}

int tls_connect(struct stream *stream, SSL *session, const char *host, struct error *err)
{
    attach(stream, session);
    SSL_set_connect_state(session);
    SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) &&
        !(SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host)))
        return fail_tls(session, err);
    return handshake(stream, err);
}

bool tls_chose_http2(const struct stream *stream)
{
    const uint8_t *protocol;
    unsigned length;

    SSL_get0_alpn_selected(stream->session, &protocol, &length);
    return length == (unsigned)*ALPN_HTTP2 && memcmp(protocol, &ALPN_HTTP2[1], length) == 0;
}
