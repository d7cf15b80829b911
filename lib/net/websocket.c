#include "lib/net/websocket.h"

#include <openssl/sha.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <wslay/wslay.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "lib/text.h"

#define MAX_MESSAGE_SIZE MIB(2)
/* The size of the header of a client's ping or pong. */
#define CONTROL_HEADER_SIZE 6
#define HANDSHAKE_SALT "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

struct received {
    STAILQ_ENTRY(received) link;
    enum websocket_message kind;
    struct buffer content;
};

struct websocket {
    struct stream *stream;
    int64_t last_received_at;
    wslay_event_context_ptr context;
    STAILQ_HEAD(, received) inbox;
    struct buffer unsent;
    bool writing;
    struct condition written;
    websocket_meter *meter;
    void *meter_context;
    int64_t metered;
    int64_t control_bytes; /* how much of the last read was control frames */
};

static ssize_t on_read(wslay_event_context_ptr context, uint8_t *destination, size_t size,
                       int flags UNUSED, void *argument)
{
    size_t length = buffer_drain(&((struct websocket *)argument)->stream->input, destination, size);

    if (length == 0)
        wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
    return length ? (ssize_t)length : -1;
}

static ssize_t on_write(wslay_event_context_ptr context UNUSED, const uint8_t *data, size_t length,
                        int flags UNUSED, void *argument)
{
    buffer_append(&((struct websocket *)argument)->unsent, data, length);
    return (ssize_t)length;
}

static int make_mask(wslay_event_context_ptr context UNUSED, uint8_t *mask, size_t length,
                     void *argument UNUSED)
{
    random_bytes(mask, length);
    return 0;
}

static void on_message(wslay_event_context_ptr context UNUSED,
                       const struct wslay_event_on_msg_recv_arg *message, void *argument)
{
    struct websocket *socket = argument;

    if (wslay_is_ctrl_frame(message->opcode)) {
        socket->control_bytes += CONTROL_HEADER_SIZE + (int64_t)message->msg_length;
        return;
    }

    struct received *received = NEW(struct received);
    received->kind = message->opcode == WSLAY_TEXT_FRAME ? WEBSOCKET_TEXT : WEBSOCKET_BINARY;
    buffer_append(&received->content, message->msg, message->msg_length);
    STAILQ_INSERT_TAIL(&socket->inbox, received, link);
}

struct websocket *websocket_new(struct stream *stream, enum websocket_side side)
{
    static const struct wslay_event_callbacks callbacks = {on_read, on_write, make_mask,
                                                           .on_msg_recv_callback = on_message};
    struct websocket *socket = NEW(struct websocket);

    socket->stream = stream;
    socket->last_received_at = now_ms();
    STAILQ_INIT(&socket->inbox);
    (side == WEBSOCKET_SERVER ? wslay_event_context_server_init : wslay_event_context_client_init)(
        &socket->context, &callbacks, socket);
    wslay_event_config_set_max_recv_msg_length(check_allocation(socket->context), MAX_MESSAGE_SIZE);
    return socket;
}

void websocket_set_meter(struct websocket *socket, websocket_meter *meter, void *context)
{
    socket->meter = meter;
    socket->meter_context = context;
}

static int meter(struct websocket *socket, int64_t change, struct error *err)
{
    if (socket->meter)
        TRY(socket->meter(socket->meter_context, change, err));
    socket->metered += change;
    return 0;
}

static enum websocket_message take_oldest(struct websocket *socket, struct buffer *message)
{
    AUTO_FREE struct received *oldest = STAILQ_FIRST(&socket->inbox);

    buffer_done(message);
    if (!oldest)
        return WEBSOCKET_CLOSED;
    STAILQ_REMOVE_HEAD(&socket->inbox, link);
    *message = oldest->content;
    return oldest->kind;
}

void release_websocket(struct websocket **socket)
{
    AUTO_BUFFER struct buffer unread = {0};

    if (!*socket)
        return;
    while (take_oldest(*socket, &unread) != WEBSOCKET_CLOSED)
        continue;
    wslay_event_context_free((*socket)->context);
    buffer_done(&(*socket)->unsent);
    free(TAKE(*socket));
}

static int flush(struct websocket *socket, struct error *err)
{
    if (!wslay_event_want_write(socket->context))
        return 0;
    while (socket->writing)
        if (condition_wait(&socket->written, socket->stream->deadline) < 0)
            return fail(err, ECANCELED, "the WebSocket is no longer wanted");
    wslay_event_send(socket->context);

    AUTO_BUFFER struct buffer frames = socket->unsent;
    socket->unsent = (struct buffer){0};
    socket->writing = true;
    int result = stream_write(socket->stream, frames.data, frames.length, err);
    socket->writing = false;
    condition_broadcast(&socket->written);
    /* Part of a frame may have been sent, so nothing more can follow it. */
    if (result < 0)
        wslay_event_shutdown_write(socket->context);
    return result;
}

int websocket_receive(struct websocket *socket, enum websocket_message *kind,
                      struct buffer *message, struct error *err)
{
    /* The caller has finished with the last message. At most one read of the next is buffered. */
    buffer_done(message);
    if (STAILQ_EMPTY(&socket->inbox))
        TRY(meter(socket, -socket->metered, err));
    while (STAILQ_EMPTY(&socket->inbox) && wslay_event_want_read(socket->context)) {
        TRY(stream_require(socket->stream, 1, err));
        TRY(meter(socket, (int64_t)socket->stream->input.length, err));
        socket->last_received_at = now_ms();
        socket->control_bytes = 0;
        if (wslay_event_recv(socket->context) < 0)
            return fail(err, EBADMSG, "the peer broke the WebSocket protocol");
        TRY(meter(socket, -socket->control_bytes, err));
        /* A peer that sent a close frame may disconnect before our reply, which is not an error. */
        if (flush(socket, err) < 0 && wslay_event_want_read(socket->context))
            return failed(err);
    }
    *kind = take_oldest(socket, message);
    return 0;
}

static int send_frame(struct websocket *socket, uint8_t opcode, struct bytes content,
                      struct error *err)
{
    int rejected =
        opcode == WSLAY_CONNECTION_CLOSE
            ? wslay_event_queue_close(socket->context, WSLAY_CODE_NORMAL_CLOSURE, NULL, 0)
            : wslay_event_queue_msg(
                  socket->context, &(struct wslay_event_msg){opcode, content.data, content.length});

    return rejected ? fail(err, EPIPE, "the WebSocket is closed") : flush(socket, err);
}

int websocket_send(struct websocket *socket, enum websocket_message kind, struct bytes message,
                   struct error *err)
{
    static const uint8_t opcodes[] = {
        [WEBSOCKET_CLOSED] = WSLAY_CONNECTION_CLOSE,
        [WEBSOCKET_TEXT] = WSLAY_TEXT_FRAME,
        [WEBSOCKET_BINARY] = WSLAY_BINARY_FRAME,
    };

    return send_frame(socket, opcodes[kind], message, err);
}

int websocket_send_json(struct websocket *socket, json_t *value, struct error *err)
{
    json_auto_t *owned = value;
    AUTO_FREE char *text = json_serialize(owned);

    return websocket_send(socket, WEBSOCKET_TEXT, (struct bytes){text, strlen(text)}, err);
}

int websocket_ping(struct websocket *socket, struct error *err)
{
    return send_frame(socket, WSLAY_PING, (struct bytes){0}, err);
}

void websocket_abort(struct websocket *socket)
{
    if (wslay_event_get_write_enabled(socket->context))
        shutdown(socket->stream->fd, SHUT_RDWR);
}

int64_t websocket_last_received_at(const struct websocket *socket)
{
    return socket->last_received_at;
}

char *websocket_accept_for(const char *key)
{
    AUTO_FREE char *salted = xasprintf("%s" HANDSHAKE_SALT, key);
    uint8_t sum[SHA_DIGEST_LENGTH];
    struct buffer accept = {0};

    base64_encode(&accept,
                  (struct bytes){SHA1((uint8_t *)salted, strlen(salted), sum), sizeof(sum)});
    return buffer_take_text(&accept);
}
