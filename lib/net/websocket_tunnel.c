#include "lib/net/websocket_tunnel.h"

#include "lib/async/fiber.h"
#include "lib/text.h"

struct tunnel {
    struct websocket *socket;
    struct stream *connection;
    bool peer_supports_eof;
    int open_directions;
};

static int end_direction(struct tunnel *tunnel, struct error *err)
{
    return --tunnel->open_directions == 0
               ? websocket_send(tunnel->socket, WEBSOCKET_CLOSED, (struct bytes){0}, err)
               : 0;
}

static int send_connection(struct tunnel *tunnel, struct error *err)
{
    struct buffer *input = &tunnel->connection->input;

    for (bool ended = false; !ended;) {
        if (input->length > 0)
            TRY(websocket_send(tunnel->socket, WEBSOCKET_BINARY, buffer_bytes(input), err));
        buffer_consume(input, input->length);
        TRY(stream_fill(tunnel->connection, &ended, err));
    }
    if (!tunnel->peer_supports_eof)
        return websocket_send(tunnel->socket, WEBSOCKET_CLOSED, (struct bytes){0}, err);
    TRY(websocket_send_json(tunnel->socket, json_pack("{s:s}", "type", "eof"), err));
    return end_direction(tunnel, err);
}

static void tunnel_outward(void *argument)
{
    struct tunnel *tunnel = argument;
    struct error err;

    if (send_connection(tunnel, &err) < 0 && err.code != ECANCELED)
        websocket_abort(tunnel->socket);
}

int websocket_tunnel(struct websocket *socket, struct stream *connection, bool peer_supports_eof,
                     struct error *err)
{
    struct tunnel tunnel = {.socket = socket,
                            .connection = connection,
                            .peer_supports_eof = peer_supports_eof,
                            .open_directions = 2};
    AUTO_STOP struct fiber *outward = fiber_start(tunnel_outward, &tunnel);
    AUTO_BUFFER struct buffer message = {0};
    enum websocket_message kind;

    for (bool ended = false;;) {
        TRY(websocket_receive(socket, &kind, &message, err));
        if (kind == WEBSOCKET_CLOSED)
            return 0;

        json_auto_t *control =
            kind == WEBSOCKET_TEXT ? json_parse_untrusted(buffer_bytes(&message), 0, NULL) : NULL;

        if (kind == WEBSOCKET_BINARY)
            TRY(stream_write(connection, message.data, message.length, err));
        if (ended || !text_equal(json_get_text(control, "type"), "eof"))
            continue;
        ended = true;
        stream_shutdown(connection);
        /* The peer may have closed already. */
        if (end_direction(&tunnel, err) < 0 && err->code != EPIPE)
            return failed(err);
    }
}
