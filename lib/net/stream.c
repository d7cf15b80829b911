#include "lib/net/stream.h"

#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define READ_SIZE KIB(64)
#define DISCARD_TIMEOUT SECONDS(2)

struct direction {
    struct stream *from, *to;
};

struct stream *stream_new(int fd)
{
    struct stream *stream = NEW(struct stream);

    stream->fd = fd;
    stream->deadline = NO_DEADLINE;
    return stream;
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    if (stream->transport)
        stream->transport->free(stream->session);
    release_fd(&stream->fd);
    buffer_done(&stream->input);
    free(stream);
}

void release_stream(struct stream **stream)
{
    stream_free(TAKE(*stream));
}

int stream_fill(struct stream *stream, bool *ended, struct error *err)
{
    *ended = false;
    if (stream->transport)
        return stream->transport->fill(stream, ended, err);
    for (;;) {
        /* Free the buffer while the stream is idle. */
        if (stream->input.length == 0)
            buffer_done(&stream->input);

        /* Waiting before each read lets other fibers run, however fast the peer sends. */
        int waited = fiber_wait_fd(stream->fd, POLLIN, stream->deadline);
        if (waited < 0)
            return fail_result(err, waited, "read");

        ssize_t length = read(stream->fd, buffer_reserve(&stream->input, READ_SIZE), READ_SIZE);
        if (length >= 0) {
            buffer_commit(&stream->input, length);
            *ended = length == 0;
            return 0;
        }
        if (errno != EAGAIN && errno != EINTR)
            return fail_errno(err, "read");
    }
}

int stream_read_more(struct stream *stream, struct error *err)
{
    bool ended;

    TRY(stream_fill(stream, &ended, err));
    return ended ? fail(err, ECONNRESET, "the connection closed") : 0;
}

int stream_require(struct stream *stream, size_t length, struct error *err)
{
    while (stream->input.length < length)
        TRY(stream_read_more(stream, err));
    return 0;
}

int stream_require_delimiter(struct stream *stream, const char *delimiter, size_t limit,
                             size_t *length, struct error *err)
{
    const struct buffer *input = &stream->input;
    const char *found;

    TRY(stream_require(stream, 1, err));
    while (
        !(found = memmem(input->data, MIN(input->length, limit), delimiter, strlen(delimiter)))) {
        if (input->length >= limit)
            return fail(err, EMSGSIZE, "a message is longer than %zu bytes", limit);
        TRY(stream_read_more(stream, err));
    }
    if (length)
        *length = found - input->data + strlen(delimiter);
    return 0;
}

int stream_write(struct stream *stream, const void *data, size_t length, struct error *err)
{
    if (stream->transport)
        return stream->transport->write(stream, data, length, err);
    for (size_t done = 0; done < length;) {
        ssize_t written = write(stream->fd, (const char *)data + done, length - done);

        if (written >= 0) {
            done += written;
            continue;
        }
        if (errno != EAGAIN && errno != EINTR)
            return fail_errno(err, "write");

        int waited = fiber_wait_fd(stream->fd, POLLOUT, stream->deadline);
        if (waited < 0)
            return fail_result(err, waited, "write");
    }
    return 0;
}

void stream_shutdown(struct stream *stream)
{
    if (stream->transport)
        stream->transport->finish(stream);
    shutdown(stream->fd, SHUT_WR);
}

/*
 * Called when a write has failed. The peer that stopped reading may already have sent its response,
 * which closing at once would lose, so discard input for a short time. Fails unless `from` ends
 * within that time.
 */
static int discard_input(struct stream *from)
{
    struct error err;
    bool ended;

    from->deadline = deadline_in(DISCARD_TIMEOUT);
    do {
        buffer_consume(&from->input, from->input.length);
        TRY(stream_fill(from, &ended, &err));
    } while (!ended && now_ms() < from->deadline);
    return ended ? 0 : -EPIPE;
}

static int copy_to_end(struct stream *from, struct stream *to, struct error *err)
{
    for (bool ended = false; !ended;) {
        if (stream_write(to, from->input.data, from->input.length, err) < 0)
            return discard_input(from);
        buffer_consume(&from->input, from->input.length);
        TRY(stream_fill(from, &ended, err));
    }
    return 0;
}

static void stream_copy(struct stream *from, struct stream *to)
{
    struct error err;

    if (copy_to_end(from, to, &err) == 0) {
        stream_shutdown(to);
        return;
    }
    /* Shut down both sockets, so that the other direction ends too. */
    shutdown(to->fd, SHUT_RDWR);
    shutdown(from->fd, SHUT_RDWR);
}

static void copy_direction(void *argument)
{
    const struct direction *direction = argument;

    stream_copy(direction->from, direction->to);
}

void stream_relay_with_linger(struct stream *left, struct stream *right, int64_t linger_ms)
{
    AUTO_STOP struct fiber *other = fiber_start(copy_direction, &(struct direction){right, left});

    stream_copy(left, right);
    fiber_await(other, linger_ms < 0 ? NO_DEADLINE : deadline_in(linger_ms));
}

void stream_relay(struct stream *left, struct stream *right)
{
    stream_relay_with_linger(left, right, -1);
}
