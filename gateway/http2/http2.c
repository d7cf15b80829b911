/*
 * Each peer has one fiber that reads into its session, and one that writes what the session has to
 * send. Only these wait, and never inside nghttp2, so a session is never entered twice.
 */
#include "gateway/http2/http2.h"

#include <string.h>

#include "gateway/flow/audit.h"
#include "gateway/http2/session.h"
#include "gateway/secrets/credentials.h"

#define PREFACE_START "PRI * HTTP/"
#define WRITE_SIZE KIB(256)
#define IDLE_DELAY SECONDS(1)
/* A peer that never reads could otherwise have the gateway queue replies for it without end. */
#define MAX_QUEUED_FRAMES 4096

bool http2_is_preface(struct bytes input)
{
    return input.length >= strlen(PREFACE_START) &&
           memcmp(input.data, PREFACE_START, strlen(PREFACE_START)) == 0;
}

static void wake_writers(struct http2_connection *connection)
{
    condition_broadcast(&connection->guest.has_work);
    condition_broadcast(&connection->origin.has_work);
}

/*
 * Windows limit only bodies, so the origin is not read while the guest is not reading. The guest is
 * always read, so that it can always make progress, and its end is seen.
 */
static int wait_for_guest(struct http2_connection *connection, struct error *err)
{
    while (connection->guest.writing)
        if (condition_wait(&connection->guest.written, NO_DEADLINE) < 0)
            return flow_fail_canceled(err);
    return 0;
}

static int receive(struct http2_peer *peer, struct error *err)
{
    struct http2_connection *connection = peer->connection;
    struct buffer *input = &peer->stream->input;

    /* The session's callbacks need the credentials, and cannot wait for them. */
    if (peer == &connection->guest)
        credentials_wait(connection->flow);

    ssize_t result = nghttp2_session_mem_recv(peer->session, (uint8_t *)input->data, input->length);
    buffer_consume(input, input->length);
    wake_writers(connection);
    if (result < 0)
        return fail(err, EBADMSG, "bad HTTP/2: %s", nghttp2_strerror((int)result));
    if (nghttp2_session_get_outbound_queue_size(peer->session) > MAX_QUEUED_FRAMES)
        return fail(err, EBADMSG, "bad HTTP/2: too many frames are waiting to be read");
    return 0;
}

static int read_until_end(struct http2_peer *peer, struct error *err)
{
    while (!peer->ended) {
        if (peer->stream->input.length > 0)
            TRY(receive(peer, err));
        if (peer == &peer->connection->origin)
            TRY(wait_for_guest(peer->connection, err));
        TRY(stream_read_more(peer->stream, err));
    }
    return 0;
}

static void end_peer(struct http2_peer *peer)
{
    if (peer == &peer->connection->origin)
        sessions_end_origin(peer->connection);
    peer->ended = true;
    wake_writers(peer->connection);
}

/* Peers often end with a reset, which is no failure. A stream that it cuts fails by itself. */
static void run_reader(void *argument)
{
    struct http2_peer *peer = argument;
    struct error err;
    int result = read_until_end(peer, &err);

    if (result == -EBADMSG) {
        peer->connection->failure = err;
        /* Its writer may be waiting for a peer that does not read. */
        shutdown(peer->stream->fd, SHUT_RDWR);
    }
    if (result != -ECANCELED)
        end_peer(peer);
}

static int collect_output(struct http2_peer *peer, struct buffer *out, struct error *err)
{
    const uint8_t *data;
    ssize_t length = 0;

    while (out->length < WRITE_SIZE &&
           (length = nghttp2_session_mem_send(peer->session, &data)) > 0)
        buffer_append(out, data, length);
    /* Sending a body opens the other peer's window, and closing a stream may reset the other's. */
    if (nghttp2_session_want_write(peer->other->session))
        condition_broadcast(&peer->other->has_work);
    return length < 0 ? fail(err, EPROTO, "HTTP/2: %s", nghttp2_strerror((int)length)) : 0;
}

static int write_output(struct http2_peer *peer, struct buffer *out, struct error *err)
{
    peer->writing = true;

    int result = flow_write(peer->connection->flow, peer->stream, buffer_bytes(out), err);
    /* A little input may decompress to a great deal, so let other fibers run. */
    if (result == 0 && out->length >= WRITE_SIZE && fiber_sleep(0) < 0)
        result = flow_fail_canceled(err);
    buffer_consume(out, out->length);
    peer->writing = false;
    condition_broadcast(&peer->written);
    return result;
}

/* Returns 0 once the peer or its session has ended. */
static int write_until_end(struct http2_peer *peer, struct error *err)
{
    AUTO_BUFFER struct buffer out = {0};

    while (!peer->ended) {
        if (peer->connection->flow->canceled)
            return flow_fail_canceled(err);
        TRY(collect_output(peer, &out, err));
        if (out.length > 0) {
            TRY(write_output(peer, &out, err));
            continue;
        }
        if (!nghttp2_session_want_read(peer->session) && !nghttp2_session_want_write(peer->session))
            break;

        /* The buffer is kept during a transfer, and freed once the connection is idle. */
        int waited =
            condition_wait(&peer->has_work, out.capacity ? deadline_in(IDLE_DELAY) : NO_DEADLINE);
        if (waited == -ECANCELED)
            return flow_fail_canceled(err);
        if (waited == -ETIMEDOUT)
            buffer_done(&out);
    }
    return 0;
}

/* After a failed write, the reader still gets what the origin sent before, and then the end. */
static void run_origin_writer(void *argument)
{
    struct http2_peer *origin = argument;
    struct error err;

    if (write_until_end(origin, &err) == 0)
        end_peer(origin);
    else if (err.code != ECANCELED)
        shutdown(origin->stream->fd, SHUT_RDWR);
}

static int run_fibers(struct http2_connection *connection, struct error *err)
{
    struct http2_peer *origin = &connection->origin;
    AUTO_STOP struct fiber *guest_reader = fiber_start(run_reader, &connection->guest);
    AUTO_STOP struct fiber *origin_reader = origin->ended ? NULL : fiber_start(run_reader, origin);
    AUTO_STOP struct fiber *origin_writer =
        origin->ended ? NULL : fiber_start(run_origin_writer, origin);

    /* Close as soon as the session ends. curl 7 retries refused streams only if it sees that. */
    return write_until_end(&connection->guest, err);
}

int http2_serve(struct flow *flow, const struct error *connect_failure, struct error *err)
{
    AUTO(sessions_close) struct http2_connection connection = {flow,
                                                               .connect_failure = connect_failure};

    flow->response_started = true;
    flow->guest->deadline = NO_DEADLINE;
    sessions_open(&connection);

    int result = run_fibers(&connection, err);
    if (flow->canceled)
        return flow_fail_canceled(err);
    if (connection.failure.code)
        audit_end(flow, &connection.failure);
    /* A guest that has had its responses often closes while acknowledgements are on their way. */
    return LIST_EMPTY(&connection.exchanges) ? 0 : result;
}
