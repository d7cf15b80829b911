#include "gateway/flow/relay.h"

#include <fcntl.h>
#include <sys/param.h>

#define PIPE_SIZE KIB(512)

/* The direction from the guest to the upstream server, which has a fiber of its own. */
struct upload {
    struct flow *flow;
    int result;
    struct error err;
    bool download_ended;
    struct condition changed;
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
            return flow_fail_canceled(err);
    }
    return 0;
}

int relay_splice(struct flow *flow, struct stream *from, struct stream *to, uint64_t *remaining,
                 bool *spliced, struct error *err)
{
    int ends[2];

    *spliced = false;
    if (from->transport || to->transport || pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
        return 0;

    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = ends[1];
    /*
     * Once the user's quota of pipe memory is used up, a pipe has only two pages, and copying is
     * faster.
     */
    if (fcntl(write_end, F_SETPIPE_SZ, (int)PIPE_SIZE) < 0)
        return 0;
    *spliced = true;
    buffer_done(&from->input);
    while (*remaining > 0) {
        if (fiber_wait_fd(from->fd, POLLIN, NO_DEADLINE) < 0)
            return flow_fail_canceled(err);

        ssize_t length = splice(from->fd, NULL, write_end, NULL,
                                MIN(*remaining, (uint64_t)PIPE_SIZE), SPLICE_F_NONBLOCK);
        if (length == 0)
            break;
        if (length < 0 && errno != EAGAIN)
            return fail_errno(err, "read");
        if (length < 0)
            continue;
        *remaining -= length;
        flow_count_bytes(flow, to, length);
        TRY(drain_pipe(read_end, to, length, err));
    }
    return 0;
}

int relay_copy(struct flow *flow, struct stream *from, struct stream *to, void *context UNUSED,
               struct error *err)
{
    int64_t copied = 0;

    for (bool ended = false; !ended;) {
        if (flow_write(flow, to, buffer_bytes(&from->input), err) < 0)
            return err->code == ECANCELED ? failed(err)
                                          : fail(err, EPIPE, "the peer closed the connection");
        copied += (int64_t)from->input.length;
        buffer_consume(&from->input, from->input.length);

        bool spliced = false;
        if (copied >= MIN_SPLICE_LENGTH)
            TRY(relay_splice(flow, from, to, &(uint64_t){UINT64_MAX}, &spliced, err));
        if (spliced)
            return 0;
        TRY(stream_fill(from, &ended, err));
    }
    return 0;
}

static void run_upload(void *argument)
{
    struct upload *upload = argument;
    struct flow *flow = upload->flow;

    upload->result = relay_copy(flow, flow->guest, flow->upstream, NULL, &upload->err);
    /*
     * After -EPIPE the other direction continues: a server that stopped reading may still respond.
     */
    if (upload->result == 0)
        stream_shutdown(flow->upstream);
    else if (upload->result != -EPIPE)
        fiber_cancel(flow->fiber);

    /* Nothing reads from the guest any more, so nothing else would notice that it is gone. */
    while (!upload->download_ended &&
           condition_wait(&upload->changed, deadline_in(GUEST_CHECK_INTERVAL)) == -ETIMEDOUT)
        if (socket_is_dead(flow->guest->fd))
            fiber_cancel(flow->fiber);
}

int relay_run(struct flow *flow, relay_function *to_guest, void *context, struct error *err)
{
    struct upload upload = {flow};

    flow->response_started = true;
    flow->guest->deadline = flow->upstream->deadline = NO_DEADLINE;

    AUTO_STOP struct fiber *uploader = fiber_start(run_upload, &upload);
    TRY(to_guest(flow, flow->upstream, flow->guest, context, err));
    upload.download_ended = true;
    condition_broadcast(&upload.changed);
    stream_shutdown(flow->guest);
    return fiber_await(uploader, NO_DEADLINE) < 0 ? flow_fail_canceled(err) : 0;
}
