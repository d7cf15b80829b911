#include "cli/client/session_socket.h"

#include <curl/curl.h>
#include <netdb.h>
#include <string.h>

#include "cli/client/profile.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "lib/net/socket.h"
#include "lib/net/tls.h"
#include "lib/text.h"

/* This is long enough for a suspended sandbox to wake. */
#define OPEN_TIMEOUT MINUTES(5)
#define MAX_HEAD_LENGTH KIB(16)

/* The parts of the API's base URL. */
struct origin {
    char *scheme, *host, *port, *path;
};

static void origin_done(struct origin *origin)
{
    curl_free(origin->scheme);
    curl_free(origin->host);
    curl_free(origin->port);
    curl_free(origin->path);
}

static int origin_parse(struct origin *origin, const char *text, struct error *err)
{
    CURLU *url = check_allocation(curl_url());
    bool parsed =
        curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK &&
        curl_url_get(url, CURLUPART_SCHEME, &origin->scheme, 0) == CURLUE_OK &&
        curl_url_get(url, CURLUPART_HOST, &origin->host, 0) == CURLUE_OK &&
        curl_url_get(url, CURLUPART_PORT, &origin->port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
        curl_url_get(url, CURLUPART_PATH, &origin->path, 0) == CURLUE_OK;

    curl_url_cleanup(url);
    if (!parsed)
        return fail(err, EINVAL, "%s is not a URL", text);
    if (origin->path[strlen(origin->path) - 1] == '/')
        origin->path[strlen(origin->path) - 1] = '\0';
    return 0;
}

static int connect_to_origin(const struct origin *origin, struct stream **stream, struct error *err)
{
    AUTO_FREE char *host = *origin->host == '['
                               ? xstrndup(origin->host + 1, strlen(origin->host) - 2)
                               : xstrdup(origin->host);
    struct addrinfo *found;
    int lookup_error =
        getaddrinfo(host, origin->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    int fd = -1, result = -EIO;

    if (lookup_error)
        return fail(err, ENOTCONN, "%s: %s", host, gai_strerror(lookup_error));
    for (const struct addrinfo *each = found; each && result < 0; each = each->ai_next) {
        struct address address = {.length = each->ai_addrlen};

        memcpy(&address.storage, each->ai_addr, each->ai_addrlen);
        result = socket_dial(&address, deadline_in(SECONDS(10)), &fd, err);
    }
    freeaddrinfo(found);
    TRY(result);
    *stream = stream_new(fd);
    (*stream)->deadline = deadline_in(OPEN_TIMEOUT);
    if (!text_equal(origin->scheme, "https"))
        return 0;

    SSL_CTX *context = tls_context_new(TLS_client_method());
    SSL_CTX_set_default_verify_paths(context);
    SSL *session = check_allocation(SSL_new(context));
    SSL_CTX_free(context);
    return tls_connect(*stream, session, host, err);
}

static int error_from_response(struct stream *stream, const char *head, struct error *err)
{
    const char *length = strcasestr(head, "\ncontent-length:");

    if (length)
        TRY(stream_require(stream, strtoul(strchr(length, ':') + 1, NULL, 10) % MAX_HEAD_LENGTH,
                           err));

    json_auto_t *body = json_loadb(stream->input.data, stream->input.length, 0, NULL);
    const char *message = json_get_text(json_object_get(body, "error"), "message");
    int code = text_after(head, "HTTP/1.1 404") ? ENOENT : EINVAL;
    return message ? fail(err, code, "%s", message)
                   : fail(err, EINVAL, "the server answered %.*s", (int)strcspn(head, "\r"), head);
}

int session_socket_open(struct session_socket *connection, const json_t *session, const char *query,
                        struct error *err)
{
    const json_t *attach = json_object_get(session, "attach");
    AUTO(origin_done) struct origin origin = {0};
    AUTO_BUFFER struct buffer key = {0};
    const struct profile *profile;
    uint8_t nonce[16];
    size_t length;

    TRY(profile_load(&profile, err));
    TRY(origin_parse(&origin, profile->url, err));
    TRY(connect_to_origin(&origin, &connection->stream, err));
    random_bytes(nonce, sizeof(nonce));
    base64_encode(&key, (struct bytes){nonce, sizeof(nonce)});

    AUTO_FREE char *request =
        xasprintf("GET %s%s%s HTTP/1.1\r\nHost: %s:%s\r\nAuthorization: Bearer %s\r\n"
                  "Connection: Upgrade\r\nUpgrade: websocket\r\n"
                  "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n",
                  origin.path, json_get_text(attach, "url"), query, origin.host, origin.port,
                  json_get_text(attach, "token"), key.data);
    TRY(stream_write(connection->stream, request, strlen(request), err));
    TRY(stream_require_delimiter(connection->stream, "\r\n\r\n", MAX_HEAD_LENGTH, &length, err));

    AUTO_FREE char *head = xstrndup(connection->stream->input.data, length);
    AUTO_FREE char *accept = websocket_accept_for(key.data);
    buffer_consume(&connection->stream->input, length);
    if (!text_after(head, "HTTP/1.1 101") || !strstr(head, accept))
        return error_from_response(connection->stream, head, err);
    connection->stream->deadline = NO_DEADLINE;
    connection->socket = websocket_new(connection->stream, WEBSOCKET_CLIENT);
    return 0;
}

void session_socket_done(struct session_socket *connection)
{
    release_websocket(&connection->socket);
    release_stream(&connection->stream);
}
