#include "gateway/transport/sniff.h"

#include <ctype.h>
#include <event2/event.h>
#include <string.h>
#include <sys/param.h>

#include "gateway/transport/client_hello.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_LINE_LENGTH KIB(16)
/* How long the start of a line is held, in case it is all that another protocol has to say. */
#define HOLD_MS 200
#define HELLO_TIMEOUT SECONDS(30)
#define HTTP_MARK "HTTP/"

struct race {
    struct condition decided;
    int winner;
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
        if (length - at >= strlen(HTTP_MARK) && isspace(start[at - 1]) &&
            strncasecmp((const char *)start + at, HTTP_MARK, strlen(HTTP_MARK)) == 0)
            return CONTENT_HTTP;
    /* HTTP/0.9 has no mark, in the request or the reply. */
    if (at < length && memchr(method, '/', start + at - method) &&
        strncasecmp((const char *)method, "GET", strlen("GET")) == 0 &&
        isblank(method[strlen("GET")]))
        return CONTENT_HTTP;
    return at < length                 ? CONTENT_OPAQUE
           : length == MAX_LINE_LENGTH ? CONTENT_HTTP
                                       : CONTENT_UNKNOWN;
}

bool sniff_is_web_reply(struct bytes input)
{
    return starts_tls_record(input.data, input.length, SSL3_RT_HANDSHAKE) ||
           (input.length >= strlen(HTTP_MARK) &&
            memcmp(input.data, HTTP_MARK, strlen(HTTP_MARK)) == 0);
}

static void on_word(evutil_socket_t fd, short what UNUSED, void *argument)
{
    struct race *race = argument;

    race->winner = fd;
    condition_broadcast(&race->decided);
}

/* Returns the descriptor that has something to read. */
static int await_word(const struct flow *flow, int64_t deadline)
{
    struct race race = {0};

    if (!flow->origin)
        return fiber_wait_fd(flow->guest->fd, POLLIN, deadline) ?: flow->guest->fd;

    AUTO_WATCH struct event *guest =
        check_allocation(event_new(loop_base(), flow->guest->fd, EV_READ, on_word, &race));
    AUTO_WATCH struct event *origin =
        check_allocation(event_new(loop_base(), flow->origin->fd, EV_READ, on_word, &race));
    event_add(guest, NULL);
    event_add(origin, NULL);
    return condition_wait(&race.decided, deadline) ?: race.winner;
}

static int read_hello(struct flow *flow, struct error *err)
{
    struct stream *guest = flow->guest;
    AUTO_HELLO struct client_hello hello = {0};
    enum hello_outcome outcome;

    guest->deadline = deadline_in(HELLO_TIMEOUT);
    while ((outcome = hello_read(&hello, buffer_bytes(&guest->input))) == HELLO_INCOMPLETE)
        TRY(stream_require(guest, guest->input.length + 1, err));
    guest->deadline = NO_DEADLINE;
    flow->question.content = outcome == HELLO_READ ? CONTENT_TLS : CONTENT_UNREAD;
    flow->question.server_name = hello.server_name;
    flow->question.hides_name = hello.hides_name;
    return 0;
}

/*
 * Bytes that are held for too long go on to the origin, but the line is still watched: if it turns
 * out to be HTTP or TLS after all, its name was not read in time. Returns the content.
 */
static int read_opening(struct flow *flow, int64_t deadline, struct error *err)
{
    struct buffer *input = &flow->guest->input;
    enum content content;
    size_t sent = 0;

    while ((content = sniff_request(buffer_bytes(input))) == CONTENT_UNKNOWN) {
        bool holding = flow->origin && input->length > sent;

        if (holding && !flow->verdict.guarded)
            return CONTENT_UNREAD;

        int speaker = await_word(flow, holding ? MIN(deadline, deadline_in(HOLD_MS)) : deadline);
        if (speaker == -ETIMEDOUT && holding) {
            TRY(flow_write(flow, flow->origin,
                           (struct bytes){input->data + sent, input->length - sent}, err));
            sent = input->length;
            continue;
        }
        if (speaker < 0)
            return fail_result(err, speaker, "wait for the guest to speak");

        bool ended = false;
        if (speaker == flow->guest->fd)
            TRY(stream_fill(flow->guest, &ended, err));
        if (speaker != flow->guest->fd || ended) {
            content = CONTENT_OPAQUE;
            break;
        }
    }
    buffer_consume(input, sent);
    return sent && content != CONTENT_OPAQUE ? CONTENT_UNREAD : (int)content;
}

int sniff_flow(struct flow *flow, int64_t deadline, struct error *err)
{
    int content = read_opening(flow, deadline, err);

    TRY(content);
    if (content == CONTENT_TLS)
        return read_hello(flow, err);
    flow->question.content = content;
    return 0;
}
