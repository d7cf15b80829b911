#include "services/api/guest/process_output.h"

#include "lib/async/fiber.h"

/* Long enough for a node service to be restarted. */
#define RECONNECT_TIMEOUT SECONDS(30)
#define RECONNECT_INTERVAL_MS 100

/* A cursor has the agent's `seq` in this many low bits, and the sandbox's timeline above them. */
#define SEQ_BITS 36

static int64_t timeline_start(const struct process_reader *reader)
{
    return reader->target->timeline << SEQ_BITS;
}

/* Whether the sandbox has been rolled back or recovered since the last read. */
static bool timeline_has_changed(const struct process_reader *reader)
{
    if (reader->after > 0)
        return reader->after < timeline_start(reader);
    return reader->has_timeline && reader->timeline != reader->target->timeline;
}

static int attach_once(struct process_reader *reader, struct error *err)
{
    struct agent_connection *connection = &reader->connection;
    int64_t start = timeline_start(reader);

    if (timeline_has_changed(reader)) {
        reader->gap_pending = true;
        /* Do not start it: it may already have run in the old timeline, unknown to this agent. */
        reader->start = NULL;
    }
    if (reader->after >= 0 && reader->after < start)
        reader->after = start;
    TRY(agent_connection_open(connection, reader->request, reader->target, err));
    reader->has_timeline = true;
    reader->timeline = reader->target->timeline;

    /* Starting is safe to repeat: the agent knows the id. */
    int64_t seq = reader->after < 0 ? -1 : reader->after - start;
    int result =
        agent_connection_call(connection,
                              reader->start ? MESSAGE_OF(process_start, reader->start)
                                            : MESSAGE(process_attach, reader->process_id, seq),
                              TYPE(process_started), err);
    /*
     * If the agent no longer knows the process, the VM has been replaced, even if the database does
     * not say so yet.
     */
    if (result < 0 && (reader->gap_pending || reader->pid) &&
        reader->request->refusal == NOT_FOUND) {
        reader->gap_pending = true;
        reader->pid = 0;
        agent_connection_close(connection);
        return 0;
    }
    TRY(result);
    connection->idle = false;

    const struct process_started *started = connection->frame;
    if (started->next_seq >> SEQ_BITS)
        return agent_connection_reject_frame(connection, err);
    reader->pid = started->pid;
    reader->newest = started->next_seq ? start + started->next_seq - 1 : -1;
    reader->start = NULL;
    return 0;
}

static bool is_transient(const struct process_reader *reader, int result)
{
    return result == -ENOTCONN || (result == -ENOLINK && reader->request->refusal != RATE_LIMITED);
}

int process_reader_attach(struct process_reader *reader, struct error *err)
{
    int64_t deadline = deadline_in(RECONNECT_TIMEOUT);
    int result = attach_once(reader, err);

    while (is_transient(reader, result) && now_ms() < deadline) {
        if (fiber_sleep(RECONNECT_INTERVAL_MS) < 0)
            return fail(err, ECANCELED, "the client disconnected");
        result = target_find_again(reader->request, reader->target, err);
        if (result == 0)
            result = attach_once(reader, err);
    }
    if (result == 0)
        request_set_refusal(reader->request, NOT_REFUSED);
    return result;
}

static int report_gap(struct process_reader *reader)
{
    reader->gap_pending = false;
    reader->rewound = true;
    record_free(reader->connection.frame);
    reader->connection.frame = record_copy(MESSAGE(process_gap, reader->after));
    return 0;
}

int process_reader_next(struct process_reader *reader, int64_t deadline, struct error *err)
{
    struct agent_connection *connection = &reader->connection;

    if (reader->gap_pending)
        return report_gap(reader);
    if (reader->rewound && !reader->pid)
        return target_refuse_rewound(reader->request, reader->target, NOT_FOUND, err);
    reader->rewound = false;

    int result =
        connection->stream ? agent_connection_receive(connection, deadline, err) : -ENOLINK;
    if (result == -ENOLINK) {
        TRY(process_reader_attach(reader, err));
        return reader->gap_pending ? report_gap(reader) : 0;
    }
    TRY(result);

    const struct process_output *output = RECORD_AS(process_output, connection->frame);
    const struct process_gap *gap = RECORD_AS(process_gap, connection->frame);
    connection->idle = RECORD_AS(process_exited, connection->frame) != NULL;
    if (connection->idle)
        return 0;

    int64_t seq = output ? output->seq : gap ? gap->seq : 0;
    if (seq <= 0 || seq >> SEQ_BITS || timeline_start(reader) + seq <= reader->after)
        return agent_connection_reject_frame(connection, err);
    reader->after = timeline_start(reader) + seq;
    return 0;
}

int process_reader_next_unless_rewound(struct process_reader *reader, struct error *err)
{
    TRY(process_reader_next(reader, NO_DEADLINE, err));
    if (reader->rewound)
        return target_refuse_rewound(reader->request, reader->target, CONFLICT, err);
    return 0;
}

void process_reader_done(struct process_reader *reader)
{
    agent_connection_close(&reader->connection);
}

const char *gap_reason_of(const struct process_reader *reader)
{
    return reader->rewound ? "cursor_replay_unavailable" : "cursor_out_of_window";
}

const char *exit_status_of(const struct process_exited *end)
{
    return end->timed_out ? "timed_out" : end->signal ? "signaled" : "exited";
}

void exit_reason_add(json_t *object, const struct process_exited *end)
{
    if (end->out_of_memory)
        json_object_set_new(object, "reason", json_string("out_of_memory"));
}
