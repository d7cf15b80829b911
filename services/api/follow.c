#include "services/api/follow.h"

#include "lib/fiber.h"

/* Long enough for a node service to be replaced. */
#define RECONNECT_PATIENCE SECONDS(30)
#define RECONNECT_MS 100

static int attach_once(struct follower *follower, struct error *err)
{
    struct link *link = &follower->link;

    TRY(link_open(link, follower->request, follower->target, err));
    /* Starting is safe to repeat: the agent knows the id. */
    TRY(link_ask(link,
                 follower->start ? MESSAGE_OF(process_start, follower->start)
                                 : MESSAGE(process_attach, follower->process_id, follower->after),
                 TYPE(process_started), err));
    link->idle = false;
    follower->pid = ((const struct process_started *)link->frame)->pid;
    follower->start = NULL;
    return 0;
}

static bool may_pass(const struct follower *follower, int result)
{
    return result == -ENOTCONN ||
           (result == -ENOLINK && follower->request->refusal != RATE_LIMITED);
}

int follower_attach(struct follower *follower, struct error *err)
{
    int64_t deadline = deadline_in(RECONNECT_PATIENCE);
    int result = attach_once(follower, err);

    while (may_pass(follower, result) && now_ms() < deadline) {
        if (fiber_sleep(RECONNECT_MS) < 0)
            return fail(err, ECANCELED, "the client has gone");
        result =
            target_find(follower->request, follower->target->sandbox_id.text, follower->target, err)
                ?: attach_once(follower, err);
    }
    if (result == 0)
        request_mark(follower->request, NOT_REFUSED);
    return result;
}

int follower_next(struct follower *follower, int64_t deadline, struct error *err)
{
    struct link *link = &follower->link;
    int result = link_receive_by(link, deadline, err);

    if (result < 0)
        return result == -ENOLINK ? follower_attach(follower, err) : result;

    const struct process_output *output = RECORD_AS(process_output, link->frame);
    const struct process_gap *gap = RECORD_AS(process_gap, link->frame);
    link->idle = RECORD_AS(process_exited, link->frame) != NULL;
    if (link->idle)
        return 0;

    int64_t seq = output ? output->seq : gap ? gap->seq : 0;
    if (seq <= 0 || seq <= follower->after)
        return link_distrust(link, err);
    follower->after = seq;
    return 0;
}

void follower_done(struct follower *follower)
{
    link_close(&follower->link);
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
