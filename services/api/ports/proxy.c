#include "services/api/ports/proxy.h"

#include <ctype.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/alloc.h"
#include "lib/map.h"
#include "schemas/guest.h"
#include "services/api/ports/response_parser.h"

/* Well below a node's limit for a VM, so that a port's clients cannot block commands. */
#define MAX_CONNECTIONS 512
/*
 * No response can be forwarded before the request has ended, so a service that stops reading it
 * would block forever.
 */
#define UPLOAD_TIMEOUT MINUTES(1)

/* The number of open port connections, by sandbox id. */
static struct map connection_counts;

/* These are not forwarded, because each side of the proxy frames its own messages. */
static const char *const hop_by_hop_headers[] = {"connection",
                                                 "keep-alive",
                                                 "transfer-encoding",
                                                 "te",
                                                 "trailer",
                                                 "upgrade",
                                                 "expect",
                                                 "proxy-authorization",
                                                 "proxy-connection",
                                                 "content-length",
                                                 NULL};
/* These affect the whole origin, so a guest may not send them on the API's origin. */
static const char *const origin_wide_headers[] = {"set-cookie",
                                                  "clear-site-data",
                                                  "service-worker-allowed",
                                                  "strict-transport-security",
                                                  "alt-svc",
                                                  "x-content-type-options",
                                                  NULL};

int port_check(struct request *request, int64_t port, struct error *err)
{
    if (port < 1 || port > UINT16_MAX)
        return refuse_field(request, err, "port", "must be a whole number from 1 to %d",
                            UINT16_MAX);
    if (port == AGENT_PORT)
        return refuse_field(request, err, "port", "%d is the agent's, and cannot be reached",
                            AGENT_PORT);
    return 0;
}

int port_read(const struct input *input, int64_t *port, struct error *err)
{
    TRY(input_integer(input, "port", FIELD_REQUIRED, 1, UINT16_MAX, port, err));
    return port_check(input->request, *port, err);
}

int port_connection_open(struct port_connection *connection, struct request *request,
                         const struct target *target, int64_t port, struct error *err)
{
    size_t *count = map_get(&connection_counts, target->sandbox_id.text) ?: NEW(size_t);
    struct agent_connection *agent = &connection->agent;

    map_put(&connection_counts, target->sandbox_id.text, count);
    connection->counted_for = target->sandbox_id;
    if (++*count > MAX_CONNECTIONS)
        return refuse(request, err, RATE_LIMITED, "the sandbox's ports have %d connections already",
                      MAX_CONNECTIONS);
    TRY(agent_connection_open(agent, request, target, err));
    TRY(agent_connection_call(agent, MESSAGE(port_connect, port), TYPE(done), err));
    agent->idle = false;
    agent->stream->deadline = NO_DEADLINE;
    return 0;
}

void port_connection_close(struct port_connection *connection)
{
    size_t *count = map_get(&connection_counts, connection->counted_for.text);
    struct agent_connection *agent = &connection->agent;

    if (count && --*count == 0)
        free(map_remove(&connection_counts, connection->counted_for.text));
    if (agent->stream && !agent->idle && !connection->close_gracefully)
        setsockopt(agent->stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    agent_connection_close(agent);
}

static char *without_token(const char *offered, const char *token_subprotocol)
{
    AUTO_FREE char *copy = xstrdup(offered);
    struct buffer others = {0};

    for (char *rest = copy, *name; (name = strsep(&rest, ", "));)
        if (*name && !text_equal(name, token_subprotocol))
            buffer_printf(&others, "%s%s", others.length ? ", " : "", name);
    return buffer_take_text(&others);
}

/* Capitalizes the name in the usual way, because some services require that. */
static void write_header(struct buffer *head, const char *name, const char *value)
{
    for (const char *letter = name; *letter; letter++)
        buffer_printf(head, "%c",
                      letter == name || letter[-1] == '-' ? toupper((unsigned char)*letter)
                                                          : *letter);
    buffer_printf(head, ": %s\r\n", value);
}

static void write_head(const struct http *http, const struct proxy_options *options,
                       struct buffer *head)
{
    const char *name;
    json_t *value;

    buffer_printf(head, "%s %s HTTP/1.1\r\n", http->method, options->target);
    json_object_foreach (http->headers, name, value) {
        AUTO_FREE char *offers =
            text_equal(name, "sec-websocket-protocol")
                ? without_token(json_string_value(value), options->token_subprotocol)
                : NULL;

        if (!text_is_one_of_ignoring_case(name, hop_by_hop_headers) && (!offers || *offers))
            write_header(head, name, offers ?: json_string_value(value));
    }
    if (http_header(http, "transfer-encoding"))
        write_header(head, "transfer-encoding", "chunked");
    else if (http_header(http, "content-length"))
        write_header(head, "content-length", http_header(http, "content-length"));
    buffer_printf(head, "Connection: %s\r\n\r\n",
                  http_asks_for_websocket(http) ? "upgrade\r\nUpgrade: websocket" : "close");
}

/* A service may respond without reading the whole body, so a write error is not a failure. */
static int send_request(struct request *request, const struct proxy_options *options,
                        struct stream *guest, struct error *err)
{
    struct http *http = request->http;
    bool chunked = http_header(http, "transfer-encoding") != NULL;
    AUTO_BUFFER struct buffer out = {0};
    AUTO_BUFFER struct buffer part = {0};

    write_head(http, options, &out);
    for (bool ended = false;;) {
        guest->deadline = deadline_in(UPLOAD_TIMEOUT);

        int sent = stream_write(guest, out.data, out.length, err);
        guest->deadline = NO_DEADLINE;
        if (sent == -ETIMEDOUT)
            return refuse(request, err, UPSTREAM_ERROR,
                          "the sandbox's service stopped reading the request");
        if (sent < 0 || ended)
            return 0;
        buffer_consume(&out, out.length);
        TRY(http_read_body(http, &part, &ended, err));
        if (chunked)
            buffer_printf(&out, "%zx\r\n", part.length);
        buffer_append(&out, part.data, part.length);
        buffer_append(&out, "\r\n", chunked ? 2 : 0);
        buffer_consume(&part, part.length);
    }
}

static void copy_headers(struct http *http, const struct proxy_options *options,
                         const struct http_message *response)
{
    if (options->shares_origin)
        http_set_header(http, "Content-Security-Policy", "sandbox");
    else
        json_array_clear(http->reply_headers);
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct http_header *header = response->headers.items[i];
        const char *name = header->name;

        if (!text_is_one_of_ignoring_case(name, hop_by_hop_headers) &&
            !(options->shares_origin && text_is_one_of_ignoring_case(name, origin_wide_headers)))
            json_array_append_new(
                http->reply_headers,
                json_pack("[o,o]", json_string_nocheck(name), json_string_nocheck(header->value)));
    }
}

static int relay_websocket(struct request *request, const struct proxy_options *options,
                           struct stream *guest, struct error *err)
{
    struct http *http = request->http;
    AUTO_STREAM struct stream *client = NULL;

    if (!http_asks_for_websocket(http))
        return refuse(request, err, UPSTREAM_ERROR,
                      "the sandbox's service switched protocols without being asked to");
    http_set_header(http, "Upgrade", "websocket");
    /* A browser that offered a subprotocol fails unless one is confirmed. */
    if (text_equal(http_header(http, "sec-websocket-protocol"), options->token_subprotocol))
        http_set_header(http, "Sec-WebSocket-Protocol", options->token_subprotocol);
    TRY(http_upgrade(http, &client, err));
    stream_relay(client, guest);
    return 0;
}

int proxy_forward(struct request *request, const struct target *target,
                  const struct proxy_options *options, struct error *err)
{
    struct http *http = request->http;
    AUTO_HTTP_MESSAGE struct http_message response = {0};
    AUTO_PORT_CONNECTION struct port_connection port = {0};

    TRY(port_connection_open(&port, request, target, options->port, err));
    TRY(send_request(request, options, port.agent.stream, err));
    TRY(port_response_read_head(request, port.agent.stream, http->method, &response, err));
    copy_headers(http, options, &response);
    port.close_gracefully = response.status == HTTP_STATUS_SWITCHING_PROTOCOLS;
    if (port.close_gracefully)
        return relay_websocket(request, options, port.agent.stream, err);

    http_begin(http, response.status, NULL,
               response.content_length == HTTP_NO_CONTENT_LENGTH ? UNKNOWN_LENGTH
                                                                 : response.content_length);
    for (;;) {
        TRY(http_write(http, response.body.data, response.body.length, err));
        buffer_consume(&response.body, response.body.length);
        if (response.complete)
            break;
        TRY(port_response_read_body(request, &response, err));
    }
    http_end(http);
    return 0;
}
