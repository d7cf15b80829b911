#include "gateway/upstream/tunnel.h"

#include <arpa/inet.h>
#include <string.h>

#include "gateway/http/strict_http.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/text.h"

/* RFC 1928, and RFC 1929 for passwords. */
#define SOCKS_VERSION 5
#define SOCKS_PASSWORD_VERSION 1
#define SOCKS_CONNECT 1
#define SOCKS_SUCCESS 0
enum { SOCKS_NO_AUTHENTICATION = 0, SOCKS_PASSWORD = 2 };
enum { SOCKS_IPV4 = 1, SOCKS_NAME = 3, SOCKS_IPV6 = 4 };

static const char *const socks_failures[] = {
    [1] = "general failure",       [2] = "not allowed by its rules",   [3] = "network unreachable",
    [4] = "host unreachable",      [5] = "connection refused",         [6] = "timed out",
    [7] = "command not supported", [8] = "address type not supported",
};

static int fail_unauthenticated(struct error *err)
{
    return fail(err, ECONNREFUSED, "it did not accept the gateway's user name and password");
}

char *tunnel_basic_token(const struct proxy *proxy)
{
    return *proxy->username ? base64_basic_token(proxy->username, proxy->password) : NULL;
}

int tunnel_fail_with_status(int status, struct error *err)
{
    if (status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED)
        return fail_unauthenticated(err);
    return fail(err, ECONNREFUSED, "it refused the connection with status %d", status);
}

static int open_with_http(struct stream *stream, const struct proxy *proxy,
                          const struct endpoint *target, struct error *err)
{
    AUTO_FREE char *authority = xasprintf("%s:%d", endpoint_host(target).text, target->port);
    AUTO_FREE char *token = tunnel_basic_token(proxy);
    AUTO_BUFFER struct buffer request = {0};
    AUTO_HTTP_MESSAGE struct http_message response = {0};

    buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    if (token)
        buffer_printf(&request, "Proxy-Authorization: Basic %s\r\n", token);
    buffer_printf(&request, "\r\n");
    TRY(stream_write(stream, request.data, request.length, err));

    /* What follows a success belongs to the target, and the body of a refusal is not needed. */
    http_message_init(&response, stream,
                      (struct http_message_options){HTTP_RESPONSE, MAX_HEAD_LENGTH,
                                                    .is_head_response = true, .lenient = true});
    if (http_message_read_head(&response, err) < 0)
        return err->code == EBADMSG ? fail(err, EPROTO, "it does not speak HTTP") : failed(err);
    return response.status / 100 == 2 ? 0 : tunnel_fail_with_status(response.status, err);
}

static void append_counted(struct buffer *out, const char *text)
{
    buffer_append(out, &(uint8_t){strlen(text)}, 1);
    buffer_append(out, text, strlen(text));
}

static int read_exactly(struct stream *stream, uint8_t *bytes, size_t length, struct error *err)
{
    TRY(stream_require(stream, length, err));
    buffer_drain(&stream->input, bytes, length);
    return 0;
}

static int fail_not_socks(struct error *err)
{
    return fail(err, EPROTO, "it does not speak SOCKS5");
}

static int socks_send_password(struct stream *stream, const struct proxy *proxy, struct error *err)
{
    AUTO_BUFFER struct buffer request = {0};
    uint8_t reply[2];

    buffer_append(&request, &(uint8_t){SOCKS_PASSWORD_VERSION}, 1);
    append_counted(&request, proxy->username);
    append_counted(&request, proxy->password);
    TRY(stream_write(stream, request.data, request.length, err));
    TRY(read_exactly(stream, reply, sizeof(reply), err));
    return reply[1] == SOCKS_SUCCESS ? 0 : fail_unauthenticated(err);
}

static int socks_authenticate(struct stream *stream, const struct proxy *proxy, struct error *err)
{
    uint8_t method_count = *proxy->username ? 2 : 1, reply[2];
    const uint8_t greeting[] = {SOCKS_VERSION, method_count, SOCKS_NO_AUTHENTICATION,
                                SOCKS_PASSWORD};

    TRY(stream_write(stream, greeting, 2 + method_count, err));
    TRY(read_exactly(stream, reply, sizeof(reply), err));
    if (reply[0] != SOCKS_VERSION)
        return fail_not_socks(err);
    if (reply[1] == SOCKS_PASSWORD && *proxy->username)
        return socks_send_password(stream, proxy, err);
    return reply[1] == SOCKS_NO_AUTHENTICATION ? 0 : fail_unauthenticated(err);
}

/* A reply ends with the address and port that the proxy connected from, which are not needed. */
static int socks_read_reply(struct stream *stream, struct error *err)
{
    uint8_t reply[4], rest[UINT8_MAX + sizeof(in_port_t)], length;

    TRY(read_exactly(stream, reply, sizeof(reply), err));
    if (reply[0] != SOCKS_VERSION || reply[1] >= COUNT(socks_failures))
        return fail_not_socks(err);
    if (reply[1] != SOCKS_SUCCESS)
        return fail(err, ECONNREFUSED, "it refused the connection: %s", socks_failures[reply[1]]);
    if (reply[3] == SOCKS_NAME)
        TRY(read_exactly(stream, &length, 1, err));
    else if (reply[3] == SOCKS_IPV4 || reply[3] == SOCKS_IPV6)
        length = reply[3] == SOCKS_IPV4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    else
        return fail_not_socks(err);
    return read_exactly(stream, rest, length + sizeof(in_port_t), err);
}

static int open_with_socks(struct stream *stream, const struct proxy *proxy,
                           const struct endpoint *target, struct error *err)
{
    const uint8_t start[] = {SOCKS_VERSION, SOCKS_CONNECT, 0,
                             *target->name.text ? SOCKS_NAME : SOCKS_IPV4};
    AUTO_BUFFER struct buffer request = {0};

    TRY(socks_authenticate(stream, proxy, err));
    buffer_append(&request, start, sizeof(start));
    if (*target->name.text)
        append_counted(&request, target->name.text);
    else
        buffer_append(&request, &(in_addr_t){htonl(target->address)}, sizeof(in_addr_t));
    buffer_append(&request, &(in_port_t){htons(target->port)}, sizeof(in_port_t));
    TRY(stream_write(stream, request.data, request.length, err));
    return socks_read_reply(stream, err);
}

int tunnel_open(struct stream *stream, const struct proxy *proxy, const struct endpoint *target,
                struct error *err)
{
    struct endpoint asked = *target;

    if (!proxy->takes_names)
        asked.name = (struct domain){0};
    return proxy->protocol == PROXY_HTTP ? open_with_http(stream, proxy, &asked, err)
                                         : open_with_socks(stream, proxy, &asked, err);
}
