/*
 * A client's connection to the API's HTTP server, which takes uploads (plain, multipart or in gzip)
 * and upgrades to WebSockets. The input is sent as it is, and then as the files of a form.
 * Covers services/api/http/server.c services/api/http/request_body.c
 */
#include <sys/socket.h>
#include <zlib.h>

#include "lib/async/fiber.h"
#include "lib/net/socket.h"
#include "lib/net/websocket.h"
#include "services/api/http/request_body.h"
#include "tests/fuzz/harness/fuzz.h"

#define FORM "Content-Type: multipart/form-data; boundary=edge\r\n"
#define PART(name) \
    "--edge\r\nContent-Disposition: form-data; name=\"file\"; filename=\"" name "\"\r\n\r\n"

static struct buffer received;
static int handler_count;

static int begin_file(void *context UNUSED, const char *name, struct error *err UNUSED)
{
    buffer_printf(&received, "%s<", name ?: "");
    return 0;
}

static int add_to_file(void *context UNUSED, struct bytes data, struct error *err)
{
    buffer_append(&received, data.data, data.length);
    /* The real sink waits for the guest here, and the client may disconnect meanwhile. */
    return fiber_sleep(0) < 0 || received.length > MIB(1) ? fail(err, ECANCELED, "enough") : 0;
}

static int end_file(void *context UNUSED, struct error *err UNUSED)
{
    buffer_printf(&received, ">");
    return 0;
}

static int echo(struct http *http, struct error *err)
{
    AUTO_STREAM struct stream *stream = NULL;
    AUTO_BUFFER struct buffer message = {0};
    enum websocket_message kind;

    http_set_header(http, "Upgrade", "websocket");
    TRY(http_upgrade(http, &stream, err));

    AUTO_WEBSOCKET struct websocket *socket = websocket_new(stream, WEBSOCKET_SERVER);
    for (;;) {
        TRY(websocket_receive(socket, &kind, &message, err));
        if (kind == WEBSOCKET_CLOSED)
            return 0;
        TRY(websocket_send(socket, kind, buffer_bytes(&message), err));
    }
}

static void handle(struct http *http)
{
    static const struct file_sink sink = {begin_file, add_to_file, end_file};
    json_auto_t *details = json_array();
    struct request request = {http, .details = details};
    struct error err;

    handler_count++;
    if (http_asks_for_websocket(http))
        echo(http, &err);
    else
        reply_text(&request, body_read_files(&request, &sink, &err) < 0 ? 400 : 200, NULL, "");
    handler_count--;
}

void fuzz_set_up(void)
{
    http_serve(handle);
    SEED("PUT /a%2f?b=%00&c HTTP/1.1\r\nHost: a\r\nCookie: a\r\nCookie: b\r\nExpect: "
         "100-continue\r\n"
         "Content-Length: 2\r\n\r\nabGET / HTTP/1.0\r\n\r\n");
    SEED("POST / HTTP/1.1\r\nHost: a\r\n" FORM "Transfer-Encoding: chunked\r\n\r\n"
         "50\r\n" PART("a") "ab\r\n--edge--\r\n0\r\n\r\n");
    SEED("POST / HTTP/1.1\r\nHost: a\r\nContent-Encoding: gzip\r\nContent-Length: 21\r\n\r\n"
         "\x1f\x8b\x08\0\0\0\0\0\0\3\x4b\4\0\x43\xbe\xb7\xe8\1\0\0\0");
    SEED("GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
         "\x81\x81maskx\x89\x80mask\x88\x80mask");
}

/* Returns once the server is done with all that it was sent. */
static void send_to_server(struct bytes sent, bool waits_for_response)
{
    size_t piece = 1 + sent.length / 8 + piece_size(sent);
    struct error err;
    int ends[2];

    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0, ends) == 0);

    AUTO_CLIENT struct client *client = client_register(ends[0]);
    AUTO_STREAM struct stream *server = stream_new(ends[1]);
    http_add_connection(ends[0], client);
    for (struct bytes next; (next = take(&sent, piece)).length > 0; fiber_sleep(0))
        if (stream_write(server, next.data, next.length, &err) < 0)
            break;
    if (waits_for_response)
        assert(stream_require_delimiter(server, "\r\n", KIB(1), NULL, &err) == 0);
    for (int i = 0; i < 8; i++)
        fiber_sleep(0);
    release_stream(&server);
    for (int i = 0; i < 3 || handler_count > 0; i++)
        fiber_sleep(0);
}

static void compress_in_place(struct buffer *body)
{
    AUTO_BUFFER struct buffer plain = *body;
    z_stream deflater = {(Bytef *)plain.data, plain.length};

    *body = (struct buffer){0};
    assert(deflateInit2(&deflater, 1, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY) == Z_OK);
    deflater.avail_out = deflateBound(&deflater, plain.length);
    deflater.next_out = buffer_reserve(body, deflater.avail_out);
    assert(deflate(&deflater, Z_FINISH) == Z_STREAM_END);
    buffer_commit(body, deflater.total_out);
    deflateEnd(&deflater);
}

static void assert_form_delivers(struct bytes first, struct bytes second, bool in_gzip)
{
    AUTO_BUFFER struct buffer body = {0};
    AUTO_BUFFER struct buffer request = {0};
    AUTO_BUFFER struct buffer expected = {0};

    buffer_printf(&body, PART("a"));
    buffer_append(&body, first.data, first.length);
    buffer_printf(&body, "\r\n" PART("b"));
    buffer_append(&body, second.data, second.length);
    buffer_printf(&body, "\r\n--edge--\r\n");
    if (in_gzip)
        compress_in_place(&body);
    buffer_printf(&request, "POST / HTTP/1.1\r\nHost: a\r\n" FORM "%sContent-Length: %zu\r\n\r\n",
                  in_gzip ? "Content-Encoding: gzip\r\n" : "", body.length);
    buffer_append(&request, body.data, body.length);

    buffer_printf(&expected, "a<");
    buffer_append(&expected, first.data, first.length);
    buffer_printf(&expected, ">b<");
    buffer_append(&expected, second.data, second.length);
    buffer_printf(&expected, ">");

    buffer_done(&received);
    send_to_server(buffer_bytes(&request), true);
    assert(same_bytes(buffer_bytes(&received), buffer_bytes(&expected)));
}

static void run(void *argument)
{
    struct bytes input = *(const struct bytes *)argument;
    bool fits_a_form = !contains(input, "--edge"), in_gzip = input.length % 4 == 0;

    send_to_server(input, false);

    struct bytes first = take_until(&input, " ");
    if (fits_a_form)
        assert_form_delivers(first, input, in_gzip);
    buffer_done(&received);
}

void fuzz(struct bytes input)
{
    run_in_fiber(run, &input);
}
