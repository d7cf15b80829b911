#include "guest/agent/process/requests.h"

#include <sys/ioctl.h>

#include "guest/agent/process/freeze.h"
#include "guest/agent/process/process.h"
#include "lib/text.h"

#define QUICK_EXIT_WAIT_MS 30
/* No reader is attached during that wait, so this must stay well within the output budget. */
#define QUICK_EXIT_MAX_CHUNKS 4

static int find(const char *id, struct process **process, struct error *err)
{
    *process = process_ref(process_find(id));
    return *process ? 0 : fail(err, ESRCH, "the sandbox has no process %s", id);
}

static int send_output(struct call *call, struct process *process, int64_t after, struct error *err)
{
    AUTO_WATCH struct event *hangup =
        process->ended ? NULL : fiber_cancel_on_hangup(call->stream->fd);
    AUTO_READER struct reader reader = {0};
    AUTO_BUFFER struct buffer frames = {0};
    int64_t wanted_after = after < 0 ? process->output.last_seq : after;
    int64_t actual_after = reader_attach(&reader, &process->output, wanted_after);

    frame_append(&frames, MESSAGE(process_started, .pid = process->pid,
                                  .next_seq = process->output.last_seq + 1));
    if (actual_after > wanted_after)
        frame_append(&frames, MESSAGE(process_gap, .seq = actual_after));
    for (bool finished = false; !finished;) {
        reader_read(&reader, &frames, CHUNK_SIZE);
        finished = process->ended && !reader.next;
        if (finished)
            frame_append(&frames, MESSAGE_OF(process_exited, &process->end));
        if (frames.length == 0 && condition_wait(&process->output.changed, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the host has closed the connection");
        TRY(stream_write(call->stream, frames.data, frames.length, err));
        buffer_consume(&frames, frames.length);
    }
    if (process->request->unrecorded)
        process_remove(process);
    return 0;
}

/*
 * Waits briefly for the process to end, so that a short command's whole reply fits in one packet.
 * Each packet costs an emulated guest half a millisecond.
 */
static void wait_for_quick_exit(struct process *process)
{
    int64_t deadline = deadline_in(QUICK_EXIT_WAIT_MS);

    while (!process->ended && process->output.last_seq < QUICK_EXIT_MAX_CHUNKS &&
           condition_wait(&process->output.changed, deadline) == 0)
        continue;
}

int serve_process_start(struct call *call, struct error *err)
{
    const struct process_start *request = call->request;
    AUTO_PROCESS struct process *process = NULL;

    freeze_wait_for_thaw();
    /* A repeated request attaches to the process that the first one started. */
    if (find(request->process_id, &process, err) < 0)
        TRY(process_create(call, &process, err));
    if (request->awaited)
        wait_for_quick_exit(process);
    return send_output(call, process, 0, err);
}

int serve_process_attach(struct call *call, struct error *err)
{
    const struct process_attach *request = call->request;
    AUTO_PROCESS struct process *process = NULL;

    TRY(find(request->process_id, &process, err));
    return send_output(call, process, request->after, err);
}

int serve_process_query(struct call *call, struct error *err)
{
    const char *wanted = ((const struct process_query *)call->request)->process_id;
    AUTO_BUFFER struct buffer frames = {0};

    for (size_t i = 0; i < processes.count; i++) {
        const struct process *process = processes.entries[i].content;
        const struct process_start *start = process->request;

        if (wanted ? text_equal(wanted, start->process_id) : !process->ended)
            frame_append(&frames, MESSAGE(process_info, .process_id = start->process_id,
                                          .pid = process->pid, .argv = start->argv,
                                          .cwd = process->cwd, .user = process->user_name,
                                          .tag = start->tag, .has_terminal = start->columns > 0,
                                          .end = process->ended ? &process->end : NULL));
    }
    frame_append(&frames, MESSAGE(done));
    return stream_write(call->stream, frames.data, frames.length, err);
}

int serve_process_signal(struct call *call, struct error *err)
{
    const struct process_signal *request = call->request;
    AUTO_PROCESS struct process *process = NULL;

    TRY(find(request->process_id, &process, err));
    if (request->kill_tree && process->cgroup)
        TRY(cgroup_kill(process->cgroup, err));
    if (!request->kill_tree)
        TRY(process_send_signal(process, (int)request->signal, err));
    return call_send_done(call, 0, err);
}

int serve_process_input(struct call *call, struct error *err)
{
    const struct process_input *request = call->request;
    AUTO_WATCH struct event *hangup = fiber_cancel_on_hangup(call->stream->fd);
    AUTO_PROCESS struct process *process = NULL;

    TRY(find(request->process_id, &process, err));
    TRY(process_write_input(process, request->data, request->close, err));
    return call_send_done(call, 0, err);
}

int serve_process_resize(struct call *call, struct error *err)
{
    const struct process_resize *request = call->request;
    struct winsize size = {.ws_col = request->columns, .ws_row = request->rows};
    AUTO_PROCESS struct process *process = NULL;

    TRY(find(request->process_id, &process, err));
    if (ioctl(process->pipes[0].fd, TIOCSWINSZ, &size) < 0)
        return fail(err, EINVAL, "process %s has no terminal", request->process_id);
    return call_send_done(call, 0, err);
}
