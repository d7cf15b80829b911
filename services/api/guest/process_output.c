#include "services/api/guest/process_output.h"

#include "lib/async/fiber.h"

/* Long enough for a node service to be replaced. */
#define RECONNECT_TIMEOUT SECONDS(30)
#define RECONNECT_MS 100

/* A cursor is the agent's `seq` in this many bits, below the sandbox's timeline. */
#define SEQ_BITS 36

static int64_t timeline_start(const struct process_reader *follower)
{
    return follower->target->timeline << SEQ_BITS;
}

/* Whether the guest's processes are no longer those that were followed so far. */
static bool timeline_has_changed(const struct process_reader *follower)
{
    if (follower->after > 0)
        return follower->after < timeline_start(follower);
    return follower->has_timeline && follower->timeline != follower->target->timeline;
}

static int attach_once(struct process_reader *follower, struct error *err)
{
    struct agent_connection *link = &follower->link;
    int64_t start = timeline_start(follower);

    if (timeline_has_changed(follower)) {
        follower->owes_gap = true;
        /* It may have run already, and this agent would not know. */
        follower->start = NULL;
    }
    if (follower->after >= 0 && follower->after < start)
        follower->after = start;
    TRY(agent_connection_open(link, follower->request, follower->target, err));
    follower->has_timeline = true;
    follower->timeline = follower->target->timeline;

    /* Starting is safe to repeat: the agent knows the id. */
    int64_t seq = follower->after < 0 ? -1 : follower->after - start;
    int result =
        agent_connection_call(link,
                              follower->start ? MESSAGE_OF(process_start, follower->start)
                                              : MESSAGE(process_attach, follower->process_id, seq),
                              TYPE(process_started), err);
    /* An agent that has forgotten a process is in another VM, whatever the record says yet. */
    if (result < 0 && (follower->owes_gap || follower->pid) &&
        follower->request->refusal == NOT_FOUND) {
        follower->owes_gap = true;
        follower->pid = 0;
        agent_connection_close(link);
        return 0;
    }
    TRY(result);
    link->idle = false;
    follower->pid = ((const struct process_started *)link->frame)->pid;
    follower->start = NULL;
    return 0;
}

static bool may_pass(const struct process_reader *follower, int result)
{
    return result == -ENOTCONN ||
           (result == -ENOLINK && follower->request->refusal != RATE_LIMITED);
}

int process_reader_attach(struct process_reader *follower, struct error *err)
{
    int64_t deadline = deadline_in(RECONNECT_TIMEOUT);
    int result = attach_once(follower, err);

    while (may_pass(follower, result) && now_ms() < deadline) {
        if (fiber_sleep(RECONNECT_MS) < 0)
            return fail(err, ECANCELED, "the client has gone");
        result = target_find_again(follower->request, follower->target, err)
                     ?: attach_once(follower, err);
    }
    if (result == 0)
        request_set_refusal(follower->request, NOT_REFUSED);
    return result;
}

static int give_gap(struct process_reader *follower)
{
    follower->owes_gap = false;
    follower->rewound = true;
    record_free(follower->link.frame);
    follower->link.frame = record_copy(MESSAGE(process_gap, follower->after));
    return 0;
}

int process_reader_next(struct process_reader *follower, int64_t deadline, struct error *err)
{
    struct agent_connection *link = &follower->link;

    if (follower->owes_gap)
        return give_gap(follower);
    if (follower->rewound && !follower->pid)
        return target_refuse_rewound(follower->request, follower->target, NOT_FOUND, err);
    follower->rewound = false;

    int result = link->stream ? agent_connection_receive(link, deadline, err) : -ENOLINK;
    if (result == -ENOLINK) {
        TRY(process_reader_attach(follower, err));
        return follower->owes_gap ? give_gap(follower) : 0;
    }
    TRY(result);

    const struct process_output *output = RECORD_AS(process_output, link->frame);
    const struct process_gap *gap = RECORD_AS(process_gap, link->frame);
    link->idle = RECORD_AS(process_exited, link->frame) != NULL;
    if (link->idle)
        return 0;

    int64_t seq = output ? output->seq : gap ? gap->seq : 0;
    if (seq <= 0 || seq >> SEQ_BITS || timeline_start(follower) + seq <= follower->after)
        return agent_connection_reject_frame(link, err);
    follower->after = timeline_start(follower) + seq;
    return 0;
}

int process_reader_next_unless_rewound(struct process_reader *follower, struct error *err)
{
    TRY(process_reader_next(follower, NO_DEADLINE, err));
    if (follower->rewound)
        return target_refuse_rewound(follower->request, follower->target, CONFLICT, err);
    return 0;
}

void process_reader_done(struct process_reader *follower)
{
    agent_connection_close(&follower->link);
}

const char *gap_reason_of(const struct process_reader *follower)
{
    return follower->rewound ? "cursor_replay_unavailable" : "cursor_out_of_window";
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
