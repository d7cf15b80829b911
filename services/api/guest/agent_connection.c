#include "services/api/guest/agent_connection.h"

#include <sys/queue.h>

#include "common/security/data_path.h"
#include "common/security/ticket.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/net/socket.h"
#include "services/api/snapshots/store_connection.h"

#define OPEN_TIMEOUT SECONDS(35)
/* For a guest that takes in, or gives out, nothing at all in the middle of an exchange. */
#define GUEST_TIMEOUT MINUTES(5)
#define KEPT_FOR SECONDS(30)
#define MAX_POOLED_CONNECTIONS 512

struct kept {
    TAILQ_ENTRY(kept) by_age;
    struct agent_connection link;
    int64_t expires;
};

static const struct {
    int code;
    enum refusal refusal;
} guest_refusals[] = {
    {ECONNREFUSED, UPSTREAM_ERROR},
    {ENOENT, NOT_FOUND},
    {ESRCH, NOT_FOUND},
    {EACCES, FORBIDDEN},
    {EPERM, FORBIDDEN},
    {EROFS, FORBIDDEN},
    {EEXIST, CONFLICT},
    {ENOTEMPTY, CONFLICT},
    {EPIPE, CONFLICT},
    {EBUSY, CONFLICT},
    {ENOSPC, FAILED_PRECONDITION},
    {EDQUOT, FAILED_PRECONDITION},
    {ENOMEM, FAILED_PRECONDITION},
    {EAGAIN, FAILED_PRECONDITION},
    {EMFILE, FAILED_PRECONDITION},
    {ENFILE, FAILED_PRECONDITION},
    {ENOSYS, FAILED_PRECONDITION},
    {EIO, FAILED_PRECONDITION},
    {EUSERS, RATE_LIMITED},
};

/* Newest first. */
static TAILQ_HEAD(kept_list, kept) kept_links = TAILQ_HEAD_INITIALIZER(kept_links);
static size_t kept_count;

static struct stream *unkeep(struct kept *kept)
{
    struct stream *stream = kept->link.stream;

    TAILQ_REMOVE(&kept_links, kept, by_age);
    kept_count--;
    free(kept);
    return stream;
}

/* One that is not quiet has been closed by its node. */
static void close_useless(void)
{
    for (struct kept *kept = TAILQ_FIRST(&kept_links), *older; kept; kept = older) {
        older = TAILQ_NEXT(kept, by_age);
        if (kept->expires < now_ms() || !socket_is_idle(kept->link.stream->fd))
            stream_free(unkeep(kept));
    }
}

void agent_connections_expire_loop(void)
{
    for (;; fiber_sleep(SECONDS(2)))
        close_useless();
}

static struct stream *take_kept(const char *key)
{
    for (struct kept *kept = TAILQ_FIRST(&kept_links), *older; kept; kept = older) {
        older = TAILQ_NEXT(kept, by_age);
        if (!text_equal(kept->link.key, key))
            continue;

        AUTO_STREAM struct stream *stream = unkeep(kept);
        if (socket_is_idle(stream->fd))
            return TAKE(stream);
    }
    return NULL;
}

static int lose(struct agent_connection *link, struct error *err)
{
    link->idle = false;
    if (err->code == ECANCELED)
        return failed(err);
    request_set_refusal(link->request, err->code == EUSERS ? RATE_LIMITED : SERVICE_UNAVAILABLE);
    return fail(err, ENOLINK, "the %s is out of reach: %s",
                link->to_snapshot ? "snapshot" : "sandbox", err->message);
}

static int connect_to(struct agent_connection *link, const char *address, struct error *err)
{
    return data_path_dial(address, deadline_in(OPEN_TIMEOUT), &link->stream, err);
}

static int dial(struct agent_connection *link, const struct target *target, struct error *err)
{
    struct ticket ticket = {target->sandbox_id.text, target->generation,
                            wall_us() + TICKET_LIFETIME_US};
    struct digest signature = ticket_signature(&ticket);

    ticket.signature = signature.text;
    TRY(connect_to(link, target->data_address, err));
    return frame_call(link->stream, MESSAGE_OF(ticket, &ticket), err);
}

int agent_connection_open(struct agent_connection *link, struct request *request,
                          const struct target *target, struct error *err)
{
    agent_connection_close(link);
    link->request = request;
    FORMAT(link->key, "%s/%ld", target->sandbox_id.text, target->generation);
    link->stream = take_kept(link->key);
    if (!link->stream && dial(link, target, err) < 0)
        return lose(link, err);
    link->idle = true;
    activity_begin(&link->hold, target->sandbox_id.text, target->use);
    return 0;
}

int agent_connection_open_store(struct agent_connection *link, struct request *request,
                                const char *address, struct message ticket, struct error *err)
{
    agent_connection_close(link);
    *link = (struct agent_connection){request, .to_snapshot = true};
    if (connect_to(link, address, err) < 0)
        return lose(link, err);
    return agent_connection_call(link, ticket, TYPE(done), err);
}

int agent_connection_open_path(struct agent_connection *link, struct request *request,
                               struct error *err)
{
    AUTO_TARGET struct target target = {0};

    if (!request_parameter(request, "sandbox_id"))
        return store_connection_open(link, request, request_parameter(request, "snapshot_id"), NULL,
                                     err);
    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    return agent_connection_open(link, request, &target, err);
}

void agent_connection_close(struct agent_connection *link)
{
    record_free(TAKE(link->frame));
    activity_end(&link->hold);
    if (link->stream && link->idle && !link->to_snapshot && link->stream->input.length == 0) {
        struct kept *kept = NEW(struct kept);

        buffer_done(&link->stream->input);
        *kept = (struct kept){.link = *link, .expires = deadline_in(KEPT_FOR)};
        TAILQ_INSERT_HEAD(&kept_links, kept, by_age);
        if (++kept_count > MAX_POOLED_CONNECTIONS)
            stream_free(unkeep(TAILQ_LAST(&kept_links, kept_list)));
    } else {
        stream_free(link->stream);
    }
    *link = (struct agent_connection){0};
}

int agent_connection_send(struct agent_connection *link, struct message message, struct error *err)
{
    link->idle = false;
    link->stream->deadline = deadline_in(GUEST_TIMEOUT);
    return frame_send(link->stream, message, err) < 0 ? lose(link, err) : 0;
}

static int pass_refusal_on(struct agent_connection *link, const struct failure *failure,
                           struct error *err)
{
    enum refusal refusal = INVALID_REQUEST;

    for (size_t i = 0; i < COUNT(guest_refusals); i++)
        if (guest_refusals[i].code == failure->code)
            refusal = guest_refusals[i].refusal;
    link->idle = true;

    int result = refuse(link->request, err, refusal, "%s%s%s", failure->field ?: "",
                        failure->field ? ": " : "", failure->message);
    link->request->guest_errno = (int)failure->code;
    if (failure->field)
        request_add_detail(link->request, "field", failure->field);
    if (failure->code == ENOENT)
        request_add_detail(link->request, "resource", "path");
    return result;
}

/* Unlike a broken connection, this is not worth another try. */
static int refuse_breach(struct agent_connection *link, const char *how, struct error *err)
{
    link->idle = false;
    return refuse(link->request, err, FAILED_PRECONDITION, "the %s broke its protocol: %s",
                  link->to_snapshot ? "snapshot's reader" : "sandbox's agent", how);
}

int agent_connection_receive(struct agent_connection *link, int64_t deadline, struct error *err)
{
    link->idle = false;
    link->stream->deadline = deadline;

    int result = frame_receive(link->stream, &link->frame, err);
    if (result == -EBADMSG || result == -ENOSYS)
        return refuse_breach(link, err->message, err);
    if (result < 0)
        return err->code == ETIMEDOUT && now_ms() >= deadline ? failed(err) : lose(link, err);
    return RECORD_AS(failure, link->frame) ? pass_refusal_on(link, link->frame, err) : 0;
}

int agent_connection_reject_frame(struct agent_connection *link, struct error *err)
{
    char how[64];

    return refuse_breach(link, FORMAT(how, "a wrong %s", record_type_of(link->frame)->name), err);
}

int agent_connection_wait_done(struct agent_connection *link, struct error *err)
{
    TRY(agent_connection_receive(link, NO_DEADLINE, err));
    link->idle = true;
    return RECORD_AS(done, link->frame) ? 0 : agent_connection_reject_frame(link, err);
}

static int receive(struct agent_connection *link, struct error *err)
{
    int result = agent_connection_receive(link, deadline_in(GUEST_TIMEOUT), err);

    return result == -ETIMEDOUT ? lose(link, err) : result;
}

int link_next(struct agent_connection *link, const struct record_type *type, struct error *err)
{
    TRY(receive(link, err));
    link->idle = RECORD_AS(done, link->frame) != NULL;
    if (link->idle)
        return 0;
    return record_type_of(link->frame) == type ? 1 : agent_connection_reject_frame(link, err);
}

int agent_connection_call(struct agent_connection *link, struct message message,
                          const struct record_type *type, struct error *err)
{
    TRY(agent_connection_send(link, message, err));
    TRY(receive(link, err));
    link->idle = true;
    return record_type_of(link->frame) == type ? 0 : agent_connection_reject_frame(link, err);
}
