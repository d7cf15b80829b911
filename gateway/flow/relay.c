#include "gateway/flow/relay.h"

#include <fcntl.h>
#include <sys/param.h>

#define PIPE_SIZE KIB(512)

struct outward {
    struct flow *flow;
    int result;
    struct error err;
};

static int drain_pipe(int pipe, struct stream *to, size_t length, struct error *err)
{
    while (length > 0) {
        ssize_t moved = splice(pipe, NULL, to->fd, NULL, length, SPLICE_F_NONBLOCK);

        if (moved > 0)
            length -= moved;
        else if (errno != EAGAIN)
            return fail(err, EPIPE, "write: %m");
        else if (fiber_wait_fd(to->fd, POLLOUT, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the connection was cut");
    }
    return 0;
}

int relay_splice(struct flow *flow, struct stream *from, struct stream *to, uint64_t *left,
                 struct error *err)
{
    int ends[2];

    if (from->transport || to->transport || pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
        return 0;

    AUTO_CLOSE int outlet = ends[0];
    AUTO_CLOSE int inlet = ends[1];
    /* Past the user's allowance a pipe has two pages, and copying is quicker. */
    if (fcntl(inlet, F_SETPIPE_SZ, (int)PIPE_SIZE) < 0)
        return 0;
    buffer_done(&from->input);
    while (*left > 0) {
        if (fiber_wait_fd(from->fd, POLLIN, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the connection was cut");

        ssize_t length =
            splice(from->fd, NULL, inlet, NULL, MIN(*left, (uint64_t)PIPE_SIZE), SPLICE_F_NONBLOCK);
        if (length == 0)
            break;
        if (length < 0 && errno != EAGAIN)
            return fail_errno(err, "read");
        if (length < 0)
            continue;
        *left -= length;
        flow_count(flow, to, length);
        TRY(drain_pipe(outlet, to, length, err));
    }
    return 1;
}

int relay_copy(struct flow *flow, struct stream *from, struct stream *to, void *context UNUSED,
               struct error *err)
{
    int64_t carried = 0;

    for (bool ended = false; !ended;) {
        if (flow_write(flow, to, buffer_bytes(&from->input), err) < 0)
            return err->code == ECANCELED ? failed(err) : fail(err, EPIPE, "the peer has gone");
        carried += (int64_t)from->input.length;
        buffer_consume(&from->input, from->input.length);

        int spliced =
            carried < BULK ? 0 : relay_splice(flow, from, to, &(uint64_t){UINT64_MAX}, err);
        if (spliced)
            return MIN(spliced, 0);
        TRY(stream_fill(from, &ended, err));
    }
    return 0;
}

static void carry_outward(void *argument)
{
    struct outward *outward = argument;
    struct flow *flow = outward->flow;

    outward->result = relay_copy(flow, flow->guest, flow->origin, NULL, &outward->err);
    /* An origin that has stopped reading may still have something to say. */
    if (outward->result == 0)
        stream_shutdown(flow->origin);
    else if (outward->result != -EPIPE)
        fiber_cancel(flow->fiber);
}

int relay_run(struct flow *flow, relay_carrier *back, void *context, struct error *err)
{
    struct outward outward = {flow};

    flow->answering = true;
    flow->guest->deadline = flow->origin->deadline = NO_DEADLINE;

    AUTO_STOP struct fiber *other = fiber_start(carry_outward, &outward);
    TRY(back(flow, flow->origin, flow->guest, context, err));
    stream_shutdown(flow->guest);
    return fiber_await(other, NO_DEADLINE) < 0 ? fail(err, ECANCELED, "the connection was cut") : 0;
}
