#include "services/api/http/server.h"

#include <ctype.h>
#include <event2/event.h>
#include <fcntl.h>
#include <limits.h>
#include <microhttpd.h>
#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define CONNECTION_MEMORY ((size_t)KIB(64))
/* How much of a request or response body is buffered before its producer must wait. */
#define BODY_BUFFER_SIZE KIB(256)
/* How much of a body that the handler did not read is discarded, so that a response can follow. */
#define MAX_DISCARDED_BODY_SIZE MIB(32)

/* One request: shared by libmicrohttpd and a fiber, and freed when both are done with it. */
struct exchange {
    struct http http;
    struct MHD_Connection *connection; /* NULL once libmicrohttpd is done with the request */
    struct client *client;             /* NULL from the same time on */
    struct fiber *fiber;               /* NULL before it starts and after it returns */
    bool fiber_done, suspended, is_secure;
    struct event *disconnect_watch;
    struct condition changed;

    /* Reading is stopped after the headers, so a refusal saves the client from sending the body. */
    bool before_body;
    bool body_wanted, body_ended;
    size_t discarded;
    struct buffer input;

    unsigned status; /* 0 until there is a response */
    int64_t length;
    bool streamed, output_ended;
    struct buffer output;

    struct MHD_UpgradeResponseHandle *upgrade;
    struct stream *upgraded; /* until the fiber takes it */
};

static struct MHD_Daemon *server;
static struct event *server_event;
static void (*handle_request)(struct http *http);
/* How long a connection may be inactive: normally, and while a response is being streamed. */
static unsigned idle_seconds, stalled_seconds;
/* The client whose connection is being added, for on_connection. */
static struct client *adding_client;

static struct exchange *exchange_of(const struct http *http)
{
    return (struct exchange *)http;
}

static void free_if_done(struct exchange *exchange)
{
    if (exchange->connection || !exchange->fiber_done)
        return;
    share_done(&exchange->http.share);
    free(exchange->http.method);
    free(exchange->http.target);
    free(exchange->http.path);
    stream_free(exchange->upgraded);
    json_decref(exchange->http.query);
    json_decref(exchange->http.headers);
    json_decref(exchange->http.reply_headers);
    buffer_done(&exchange->input);
    buffer_done(&exchange->output);
    free(exchange);
}

/* Only from within a callback of libmicrohttpd. */
static void suspend(struct exchange *exchange)
{
    exchange->suspended = true;
    MHD_suspend_connection(exchange->connection);
}

static void resume(struct exchange *exchange)
{
    if (!exchange->suspended)
        return;
    exchange->suspended = false;
    MHD_resume_connection(exchange->connection);
    /*
     * Resuming triggers neither libmicrohttpd's descriptor nor its timeout, so run it explicitly.
     */
    event_active(server_event, EV_TIMEOUT, 0);
}

static void close_upgrade(struct exchange *exchange)
{
    if (!exchange->upgrade)
        return;
    MHD_upgrade_action(TAKE(exchange->upgrade), MHD_UPGRADE_ACTION_CLOSE);
    event_active(server_event, EV_TIMEOUT, 0);
}

static void run_handler(void *argument)
{
    struct exchange *exchange = argument;

    exchange->fiber = fiber_self();
    if (exchange->connection) {
        const union MHD_ConnectionInfo *info =
            MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD);

        /* libmicrohttpd does not notice a disconnect while a connection is suspended. */
        exchange->disconnect_watch = fiber_cancel_on_hangup(info->connect_fd);
        client_set_handler(exchange->client, exchange->fiber);
        handle_request(&exchange->http);
    }
    if (exchange->client)
        client_set_handler(exchange->client, NULL);
    share_release_except(&exchange->http.share, (int64_t)exchange->output.length);
    release_watch(&exchange->disconnect_watch);
    exchange->fiber = NULL;
    exchange->fiber_done = true;
    close_upgrade(exchange);
    resume(exchange);
    free_if_done(exchange);
}

json_t *http_unescape(const char *text, size_t length)
{
    AUTO_FREE char *copy = xstrndup(text, length);

    return json_stringn_nocheck(copy, MHD_http_unescape(copy));
}

/* The default would turn %2F into a slash before routing, and truncate a path at %00. */
static size_t keep_escapes(void *context UNUSED, struct MHD_Connection *connection UNUSED,
                           char *text)
{
    return strlen(text);
}

static enum MHD_Result add_query_or_header(void *argument, enum MHD_ValueKind kind, const char *key,
                                           const char *value)
{
    struct http *http = argument;
    AUTO_FREE char *name = xstrdup(key);

    value = value ?: "";
    if (kind == MHD_GET_ARGUMENT_KIND) {
        MHD_http_unescape(name);
        json_object_set_new_nocheck(http->query, name, http_unescape(value, strlen(value)));
        return MHD_YES;
    }
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);

    const char *previous = http_header(http, name);
    AUTO_FREE char *joined =
        previous ? xasprintf("%s%s %s", previous, text_equal(name, "cookie") ? ";" : ",", value)
                 : NULL;
    json_object_set_new_nocheck(http->headers, name, json_string_nocheck(joined ?: value));
    return MHD_YES;
}

/* Called with the request line, which is the only time that the raw query is available. */
static void *exchange_new(void *context UNUSED, const char *target,
                          struct MHD_Connection *connection)
{
    struct exchange *exchange = NEW(struct exchange);

    exchange->http.target = xstrdup(target ?: "");
    exchange->connection = connection;
    exchange->client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange->fiber_done = true;
    return exchange;
}

static uint64_t declared_length(const struct http *http)
{
    return strtoull(http_header(http, "content-length") ?: "0", NULL, 10);
}

static void exchange_start(struct exchange *exchange, const char *method, const char *path)
{
    struct http *http = &exchange->http;

    *http = (struct http){
        .method = xstrdup(method),
        .target = http->target,
        .path = xstrdup(path),
        .query = json_object(),
        .headers = json_object(),
        .reply_headers = json_array(),
        .peer = client_peer(exchange->client),
    };
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, add_query_or_header,
                              http);
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, add_query_or_header, http);
    exchange->is_secure =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr->sa_family == AF_UNIX;
    exchange->before_body =
        http_header(http, "expect") || declared_length(http) > MAX_DISCARDED_BODY_SIZE;
    exchange->fiber_done = false;
    client_stop_timeout(exchange->client);
    fiber_spawn(run_handler, exchange);
}

static ssize_t on_output_wanted(void *argument, uint64_t position UNUSED, char *space, size_t size)
{
    struct exchange *exchange = argument;
    size_t length = buffer_drain(&exchange->output, space, size);

    condition_broadcast(&exchange->changed);
    if (length > 0)
        return (ssize_t)length;
    if (exchange->output_ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (exchange->fiber_done)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    buffer_done(&exchange->output);
    suspend(exchange);
    return 0;
}

static void on_upgraded(void *argument, struct MHD_Connection *connection UNUSED,
                        void *state UNUSED, const char *early, size_t early_length, MHD_socket fd,
                        struct MHD_UpgradeResponseHandle *upgrade)
{
    struct exchange *exchange = argument;

    release_watch(&exchange->disconnect_watch);
    exchange->upgrade = upgrade;
    exchange->upgraded = stream_new(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    buffer_append(&exchange->upgraded->input, early, early_length);
    condition_broadcast(&exchange->changed);
    if (exchange->fiber_done)
        close_upgrade(exchange);
}

static struct MHD_Response *make_response(struct exchange *exchange)
{
    if (exchange->status == MHD_HTTP_SWITCHING_PROTOCOLS)
        return MHD_create_response_for_upgrade(on_upgraded, exchange);
    if (!exchange->streamed)
        return MHD_create_response_from_buffer(exchange->output.length, exchange->output.data,
                                               MHD_RESPMEM_PERSISTENT);
    if (exchange->length == UNKNOWN_LENGTH)
        MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                  stalled_seconds);
    return MHD_create_response_from_callback(exchange->length, CONNECTION_MEMORY, on_output_wanted,
                                             exchange, NULL);
}

static enum MHD_Result queue_response(struct exchange *exchange)
{
    struct MHD_Response *response = check_allocation(make_response(exchange));
    json_t *header;
    size_t index;

    json_array_foreach (exchange->http.reply_headers, index, header)
        MHD_add_response_header(response, json_string_value(json_array_get(header, 0)),
                                json_string_value(json_array_get(header, 1)));

    if (exchange->streamed || exchange->status == MHD_HTTP_SWITCHING_PROTOCOLS)
        client_stop_timeout(exchange->client);

    enum MHD_Result result = MHD_queue_response(exchange->connection, exchange->status, response);
    MHD_destroy_response(response);
    return result;
}

/* No response can be queued in the middle of a body, so the rest of a refused one is discarded. */
static enum MHD_Result handle_input(struct exchange *exchange, const char *data, size_t *length)
{
    if (exchange->status || exchange->fiber_done) {
        client_extend_timeout(exchange->client, *length);
        if (!exchange->body_wanted || exchange->status == MHD_HTTP_CONTENT_TOO_LARGE)
            exchange->discarded += *length;
        *length = 0;
        return exchange->status && exchange->discarded <= MAX_DISCARDED_BODY_SIZE ? MHD_YES
                                                                                  : MHD_NO;
    }
    if (exchange->input.length >= BODY_BUFFER_SIZE) {
        suspend(exchange);
        return MHD_YES;
    }
    buffer_append(&exchange->input, data, *length);
    *length = 0;
    condition_broadcast(&exchange->changed);
    return MHD_YES;
}

/* Called for the headers, each part of the body, and its end; and again after each suspension. */
static enum MHD_Result on_progress(void *context UNUSED, struct MHD_Connection *connection UNUSED,
                                   const char *path, const char *method, const char *version UNUSED,
                                   const char *data, size_t *length, void **state)
{
    struct exchange *exchange = *state;

    if (!exchange->http.method) {
        exchange_start(exchange, method, path);
        if (!exchange->before_body)
            return MHD_YES;
    }
    if (exchange->before_body && exchange->body_wanted) {
        exchange->before_body = false;
        return MHD_YES;
    }
    if (*length > 0)
        return handle_input(exchange, data, length);

    exchange->body_ended = !exchange->before_body;
    condition_broadcast(&exchange->changed);
    if (exchange->status)
        return queue_response(exchange);
    if (exchange->fiber_done)
        return MHD_NO;
    suspend(exchange);
    return MHD_YES;
}

static void on_completed(void *context UNUSED, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code UNUSED)
{
    struct exchange *exchange = TAKE(*state);

    if (!exchange)
        return;
    if (exchange->streamed)
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, idle_seconds);
    release_watch(&exchange->disconnect_watch);
    client_set_handler(exchange->client, NULL);
    client_start_timeout(exchange->client);
    exchange->client = NULL;
    exchange->connection = NULL;
    condition_broadcast(&exchange->changed);
    if (!exchange->output_ended)
        fiber_cancel(exchange->fiber);
    free_if_done(exchange);
}

static void on_connection(void *context UNUSED, struct MHD_Connection *connection UNUSED,
                          void **client, enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *client = client_add_reference(adding_client);
    else
        release_client((struct client **)client);
}

static void run_server(evutil_socket_t fd UNUSED, short what UNUSED, void *argument UNUSED)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;

    MHD_run(server);
    if (MHD_get_timeout(server, &wait_ms) == MHD_NO)
        wait_ms = SECONDS(idle_seconds);
    event_add(server_event,
              &(struct timeval){(time_t)(wait_ms / 1000), (suseconds_t)(wait_ms % 1000 * 1000)});
}

static unsigned whole_seconds(enum setting duration)
{
    return (unsigned)howmany(setting_milliseconds(duration), SECONDS(1));
}

/* libmicrohttpd has no connection limit here, because connections.c enforces one. */
void http_serve(void (*handle)(struct http *http))
{
    handle_request = handle;
    idle_seconds = whole_seconds(SETTING_CLIENT_TIMEOUT);
    stalled_seconds = whole_seconds(SETTING_STALL_TIMEOUT);
    server = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_ALLOW_UPGRADE, 0,
        NULL, NULL, on_progress, NULL, MHD_OPTION_CONNECTION_LIMIT, UINT_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        CONNECTION_MEMORY, MHD_OPTION_URI_LOG_CALLBACK, exchange_new, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL, MHD_OPTION_NOTIFY_COMPLETED, on_completed,
        NULL, MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL, MHD_OPTION_END);
    if (!server)
        die("cannot start the HTTP server");
    server_event = check_allocation(
        event_new(loop_base(), MHD_get_daemon_info(server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                  EV_READ, run_server, NULL));
    event_add(server_event, NULL);
}

void http_add_connection(int connection, struct client *client)
{
    struct sockaddr_storage peer = {0};
    socklen_t length = sizeof(peer);

    getpeername(connection, (struct sockaddr *)&peer, &length);
    adding_client = client;
    MHD_add_connection(server, connection, (struct sockaddr *)&peer, length);
    /* Since 1.0, libmicrohttpd calls on_connection in its next run, and not while adding. */
    run_server(-1, 0, NULL);
    adding_client = NULL;
}

struct MHD_Connection *http_connection(const struct http *http)
{
    return exchange_of(http)->connection;
}

const char *http_scheme(const struct http *http)
{
    return exchange_of(http)->is_secure ||
                   text_equal(http_header(http, "x-forwarded-proto"), "https")
               ? "https"
               : "http";
}

const char *http_port_suffix(const struct http *http)
{
    const char *colon = strrchr(http_header(http, "host") ?: "", ':');

    return colon && text_made_of(colon + 1, DIGITS, 5) ? colon : "";
}

const char *http_header(const struct http *http, const char *lower_case_name)
{
    return json_get_text(http->headers, lower_case_name);
}

void http_set_header(struct http *http, const char *name, const char *value)
{
    if (!value)
        return;
    for (size_t i = json_array_size(http->reply_headers); i-- > 0;)
        if (strcasecmp(json_string_value(json_array_get(json_array_get(http->reply_headers, i), 0)),
                       name) == 0)
            json_array_remove(http->reply_headers, i);
    json_array_append_new(http->reply_headers,
                          json_pack("[s,o]", name, json_string_nocheck(value)));
}

static int wait_for_change(struct exchange *exchange, struct error *err)
{
    if (!exchange->connection || condition_wait(&exchange->changed, NO_DEADLINE) < 0)
        return fail(err, ECANCELED, "the client disconnected");
    return 0;
}

int http_read_body(struct http *http, struct buffer *body, bool *ended, struct error *err)
{
    struct exchange *exchange = exchange_of(http);

    exchange->body_wanted = true;
    *ended = false;
    while (exchange->input.length == 0) {
        if (exchange->body_ended) {
            *ended = true;
            return 0;
        }
        resume(exchange);
        TRY(wait_for_change(exchange, err));
    }
    buffer_append(body, exchange->input.data, exchange->input.length);
    buffer_consume(&exchange->input, exchange->input.length);
    if (!exchange->body_ended)
        resume(exchange);
    return 0;
}

/* Does nothing if the client has disconnected, which can happen during any wait. */
static void start_client_timeout(struct exchange *exchange, size_t bytes)
{
    if (!exchange->client)
        return;
    client_start_timeout(exchange->client);
    client_extend_timeout(exchange->client, bytes);
}

int http_read_at_least(struct http *http, size_t length, struct buffer *body, struct error *err)
{
    struct exchange *exchange = exchange_of(http);
    int result = 0;

    start_client_timeout(exchange, 0);
    while (body->length < length) {
        size_t before = body->length;
        bool ended;

        result = http_read_body(http, body, &ended, err);
        if (result < 0 || ended)
            break;
        TRY(share_reserve(&http->share, MEMORY, (int64_t)(body->length - before), err));
        if (exchange->client)
            client_extend_timeout(exchange->client, body->length - before);
    }
    if (exchange->client)
        client_stop_timeout(exchange->client);
    return result;
}

int http_read_all(struct http *http, size_t limit, struct buffer *body, struct error *err)
{
    if (declared_length(http) <= limit) {
        TRY(http_read_at_least(http, limit + 1, body, err));
        if (body->length <= limit)
            return 0;
    }
    return fail(err, EFBIG, "the body is larger than %zu bytes", limit);
}

bool http_has_responded(const struct http *http)
{
    return exchange_of(http)->status != 0;
}

void http_respond(struct http *http, unsigned status, const char *content_type, struct buffer *body)
{
    struct exchange *exchange = exchange_of(http);

    http_set_header(http, "Content-Type", content_type);
    exchange->status = status;
    exchange->output = *body;
    exchange->output_ended = true;
    *body = (struct buffer){0};
    start_client_timeout(exchange, exchange->output.length);
    resume(exchange);
}

void http_begin(struct http *http, unsigned status, const char *content_type, int64_t length)
{
    struct exchange *exchange = exchange_of(http);

    http_set_header(http, "Content-Type", content_type);
    exchange->status = status;
    exchange->length = length;
    exchange->streamed = true;
    start_client_timeout(exchange, 0); /* for the rest of the request's body */
    resume(exchange);
}

int http_write(struct http *http, const void *data, size_t length, struct error *err)
{
    struct exchange *exchange = exchange_of(http);

    while (!exchange->connection || exchange->output.length >= BODY_BUFFER_SIZE)
        TRY(wait_for_change(exchange, err));
    buffer_append(&exchange->output, data, length);
    resume(exchange);
    return 0;
}

void http_end(struct http *http)
{
    exchange_of(http)->output_ended = true;
    resume(exchange_of(http));
}

bool http_asks_for_websocket(const struct http *http)
{
    return strcasecmp(http_header(http, "upgrade") ?: "", "websocket") == 0 &&
           text_equal(http->method, "GET");
}

int http_upgrade(struct http *http, struct stream **connection, struct error *err)
{
    struct exchange *exchange = exchange_of(http);

    exchange->status = MHD_HTTP_SWITCHING_PROTOCOLS;
    start_client_timeout(exchange, 0);
    resume(exchange);
    while (!exchange->upgraded)
        TRY(wait_for_change(exchange, err));
    *connection = TAKE(exchange->upgraded);
    return 0;
}
