#include "gateway/relay.h"

#include <fcntl.h>

/* A direction that has carried this much is worth a pipe, through which nothing is copied. */
#define BULK KIB(256)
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

static int splice_to_end(struct flow *flow, struct stream *from, struct stream *to,
                         const int ends[2], struct error *err)
{
    AUTO_CLOSE int outlet = ends[0];
    AUTO_CLOSE int inlet = ends[1];

    buffer_done(&from->input);
    fcntl(inlet, F_SETPIPE_SZ, (int)PIPE_SIZE);
    while (fiber_wait_fd(from->fd, POLLIN, NO_DEADLINE) == 0) {
        ssize_t length = splice(from->fd, NULL, inlet, NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);

        if (length == 0)
            return 0;
        if (length < 0 && errno != EAGAIN)
            return fail_errno(err, "read");
        if (length < 0)
            continue;
        flow_count(flow, to, length);
        TRY(drain_pipe(outlet, to, length, err));
    }
    return fail(err, ECANCELED, "the connection was cut");
}

int relay_copy(struct flow *flow, struct stream *from, struct stream *to, void *context UNUSED,
               struct error *err)
{
    int64_t carried = 0;
    int ends[2], more;

    do {
        if (flow_write(flow, to, buffer_bytes(&from->input), err) < 0)
            return err->code == ECANCELED ? failed(err) : fail(err, EPIPE, "the peer has gone");
        carried += (int64_t)from->input.length;
        buffer_consume(&from->input, from->input.length);
        if (carried >= BULK && !from->transport && pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0)
            return splice_to_end(flow, from, to, ends, err);
    } while ((more = stream_fill(from, err)) > 0);
    return more;
}

static void carry_outward(void *argument)
{
    struct outward *outward = argument;
    struct flow *flow = outward->flow;

    outward->result = relay_copy(flow, flow->guest, flow->origin, NULL, &outward->err);
    /* An origin that has stopped reading may still have something to say. */
    if (outward->result == 0)
        stream_finish(flow->origin);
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
    stream_finish(flow->guest);
    return fiber_await(other, NO_DEADLINE) < 0 ? fail(err, ECANCELED, "the connection was cut") : 0;
}
