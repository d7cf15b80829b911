#include "lib/net/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define READ_SIZE KIB(64)

SSL_CTX *tls_context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = check_allocation(SSL_CTX_new(method));

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Many peers just close; what runs on top has framing of its own. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_read_ahead(context, true);
    SSL_CTX_set_default_read_buffer_len(context, READ_SIZE);
    return context;
}

static int explain(const SSL *session, struct error *err)
{
    long verification = SSL_get_verify_result(session);
    const char *reason = verification != X509_V_OK ? X509_verify_cert_error_string(verification)
                                                   : ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    return fail(err, EPROTO, "TLS: %s", reason ?: "the connection closed");
}

/* Whether it is still on the bytes that had been read before it began. */
static bool reads_early_bytes(const SSL *session)
{
    return BIO_method_type(SSL_get_rbio(session)) == BIO_TYPE_MEM;
}

/* After a call that returned `result`: waits until it is worth making again, or fails. */
static int await_retry(struct stream *stream, int result, struct error *err)
{
    SSL *session = stream->session;
    int need = SSL_get_error(session, result);

    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
        return explain(session, err);
    if (need == SSL_ERROR_WANT_READ && reads_early_bytes(session))
        SSL_set_rfd(session, stream->fd);

    int waited =
        fiber_wait_fd(stream->fd, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, stream->deadline);
    return waited < 0 ? fail_result(err, waited, "TLS") : 0;
}

static int fill(struct stream *stream, bool *ended, struct error *err)
{
    SSL *session = stream->session;
    /* As on a plain stream, other fibers get their turn first. */
    int waited = SSL_has_pending(session) || reads_early_bytes(session)
                     ? fiber_sleep(0)
                     : fiber_wait_fd(stream->fd, POLLIN, stream->deadline);

    if (waited < 0)
        return fail_result(err, waited, "read");
    for (;;) {
        char *room = buffer_reserve(&stream->input, READ_SIZE);
        int length = 0, result;

        ERR_clear_error();
        do
            result = SSL_read(session, room + length, (int)READ_SIZE - length);
        while (result > 0 && (length += result) < READ_SIZE && SSL_has_pending(session));
        buffer_commit(&stream->input, length);
        *ended = length == 0 && SSL_get_error(session, result) == SSL_ERROR_ZERO_RETURN;
        if (length > 0 || *ended)
            return 0;
        TRY(await_retry(stream, result, err));
    }
}

/* The end may have been read together with the last bytes, and then nothing more will arrive. */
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
        TRY(await_retry(stream, 0, err));
    return 0;
}

static void finish(struct stream *stream)
{
    struct error err;

    ERR_clear_error();
    for (int result; (result = SSL_shutdown(stream->session)) < 0;)
        if (await_retry(stream, result, &err) < 0)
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

    stream->transport = &transport;
    stream->session = session;
    SSL_set_fd(session, stream->fd);
    if (stream->input.length == 0)
        return;

    BIO *early = check_allocation(BIO_new(BIO_s_mem()));
    BIO_write(early, stream->input.data, (int)stream->input.length);
    SSL_set0_rbio(session, early);
    buffer_done(&stream->input);
}

static int shake_hands(struct stream *stream, struct error *err)
{
    ERR_clear_error();
    for (int result; (result = SSL_do_handshake(stream->session)) <= 0;) {
        if (await_retry(stream, result, err) < 0) {
            /* Makes a later write fail. It would go on with the handshake, and wait for the peer.
             */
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
    return shake_hands(stream, err);
}

int tls_connect(struct stream *stream, SSL *session, const char *host, struct error *err)
{
    attach(stream, session);
    SSL_set_connect_state(session);
    SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) &&
        !(SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host)))
        return explain(session, err);
    return shake_hands(stream, err);
}
