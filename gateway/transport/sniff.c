#include "gateway/transport/sniff.h"

#include <ctype.h>
#include <event2/event.h>
#include <string.h>
#include <sys/param.h>

#include "gateway/transport/client_hello.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_LINE_LENGTH KIB(16)
/*
 * How long an incomplete first line is buffered before it is forwarded. It may be the whole
 * greeting of another protocol, whose client then waits for the server.
 */
#define FORWARD_DELAY_MS 200
#define HELLO_TIMEOUT SECONDS(30)
#define HTTP_PREFIX "HTTP/"

struct read_wait {
    struct condition readable;
    int fd;
};

static bool starts_tls_record(const uint8_t *bytes, size_t length, uint8_t type)
{
    return length >= 2 && bytes[0] == type && bytes[1] == SSL3_VERSION_MAJOR;
}

enum content sniff_request(struct bytes input)
{
    const uint8_t *start = input.data;
    size_t length = MIN(input.length, MAX_LINE_LENGTH), at = 0;

    if (length == 0 || (length == 1 && *start == SSL3_RT_HANDSHAKE))
        return CONTENT_UNKNOWN;
    if (starts_tls_record(start, length, SSL3_RT_HANDSHAKE))
        return CONTENT_TLS;
    while (at < length && isspace(start[at]))
        at++;

    const uint8_t *method = start + at;
    while (at < length && isgraph(start[at]))
        at++;
    if (at < length && !isblank(start[at]))
        return CONTENT_OPAQUE;
    for (; at < length && start[at] != '\n' && start[at] != '\0'; at++)
        if (length - at >= strlen(HTTP_PREFIX) && isspace(start[at - 1]) &&
            strncasecmp((const char *)start + at, HTTP_PREFIX, strlen(HTTP_PREFIX)) == 0)
            return CONTENT_HTTP;
    /* An HTTP/0.9 request has no version, and neither has its response. */
    if (at < length && memchr(method, '/', start + at - method) &&
        strncasecmp((const char *)method, "GET", strlen("GET")) == 0 &&
        isblank(method[strlen("GET")]))
        return CONTENT_HTTP;
    if (at < length)
        return CONTENT_OPAQUE;
    return length == MAX_LINE_LENGTH ? CONTENT_HTTP : CONTENT_UNKNOWN;
}

bool sniff_is_http_or_tls_response(struct bytes input)
{
    return starts_tls_record(input.data, input.length, SSL3_RT_HANDSHAKE) ||
           (input.length >= strlen(HTTP_PREFIX) &&
            memcmp(input.data, HTTP_PREFIX, strlen(HTTP_PREFIX)) == 0);
}

static void on_readable(evutil_socket_t fd, short what UNUSED, void *argument)
{
    struct read_wait *wait = argument;

    wait->fd = fd;
    condition_broadcast(&wait->readable);
}

/* Waits until the guest or the server has sent something. Returns 0, -ETIMEDOUT or -ECANCELED. */
static int wait_for_either(const struct flow *flow, int64_t deadline, bool *is_guest)
{
    struct read_wait wait = {0};

    *is_guest = true;
    if (!flow->upstream)
        return fiber_wait_fd(flow->guest->fd, POLLIN, deadline);
    /* A server's greeting may have arrived together with the reply of an upstream proxy. */
    if (flow->upstream->input.length > 0) {
        *is_guest = false;
        return 0;
    }

    AUTO_WATCH struct event *guest =
        check_allocation(event_new(loop_base(), flow->guest->fd, EV_READ, on_readable, &wait));
    AUTO_WATCH struct event *upstream =
        check_allocation(event_new(loop_base(), flow->upstream->fd, EV_READ, on_readable, &wait));
    event_add(guest, NULL);
    event_add(upstream, NULL);
    TRY(condition_wait(&wait.readable, deadline));
    *is_guest = wait.fd == flow->guest->fd;
    return 0;
}

static int read_hello(struct flow *flow, struct error *err)
{
    struct stream *guest = flow->guest;
    AUTO_CLIENT_HELLO struct client_hello hello = {0};
    enum client_hello_result result;

    guest->deadline = deadline_in(HELLO_TIMEOUT);
    while ((result = client_hello_read(&hello, buffer_bytes(&guest->input))) == HELLO_INCOMPLETE)
        TRY(stream_require(guest, guest->input.length + 1, err));
    guest->deadline = NO_DEADLINE;
    flow->facts.content = result == HELLO_COMPLETE ? CONTENT_TLS : CONTENT_UNINSPECTED;
    flow->facts.server_name = hello.server_name;
    flow->facts.has_invalid_name = hello.has_invalid_name;
    flow->facts.has_encrypted_name = hello.has_encrypted_name;
    flow->offers_http2 = hello.offers_http2;
    return 0;
}

/*
 * Bytes that have been buffered for too long are forwarded, but the rest of the line is still
 * examined. If it then turns out to be HTTP or TLS, it is too late to check the name in it.
 */
static int detect_content(struct flow *flow, int64_t deadline, enum content *content,
                          struct error *err)
{
    struct buffer *input = &flow->guest->input;
    size_t sent = 0;

    while ((*content = sniff_request(buffer_bytes(input))) == CONTENT_UNKNOWN) {
        bool has_unsent = flow->upstream && input->length > sent;
        bool is_guest, ended = false;

        if (has_unsent && !flow->verdict.checks_names) {
            *content = CONTENT_UNINSPECTED;
            return 0;
        }

        int result = wait_for_either(
            flow, has_unsent ? MIN(deadline, deadline_in(FORWARD_DELAY_MS)) : deadline, &is_guest);
        if (result == -ETIMEDOUT && has_unsent) {
            TRY(flow_write(flow, flow->upstream,
                           (struct bytes){input->data + sent, input->length - sent}, err));
            sent = input->length;
            continue;
        }
        if (result < 0)
            return fail_result(err, result, "wait for the guest's first bytes");
        if (is_guest)
            TRY(stream_fill(flow->guest, &ended, err));
        if (!is_guest || ended) {
            *content = CONTENT_OPAQUE;
            break;
        }
    }
    buffer_consume(input, sent);
    if (sent > 0 && *content != CONTENT_OPAQUE)
        *content = CONTENT_UNINSPECTED;
    return 0;
}

int sniff_flow(struct flow *flow, int64_t deadline, struct error *err)
{
    enum content content;

    TRY(detect_content(flow, deadline, &content, err));
    if (content == CONTENT_TLS)
        return read_hello(flow, err);
    flow->facts.content = content;
    return 0;
}
