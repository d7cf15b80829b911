#include "services/api/guest/agent_connection.h"

#include <sys/queue.h>

#include "common/security/data_path.h"
#include "common/security/ticket.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/net/socket.h"

#define OPEN_TIMEOUT SECONDS(35)
/* How long a guest may neither read nor send anything in the middle of an exchange. */
#define GUEST_TIMEOUT MINUTES(5)
#define POOL_IDLE_TIMEOUT SECONDS(30)
#define MAX_POOLED_CONNECTIONS 512

struct pooled {
    TAILQ_ENTRY(pooled) by_age;
    struct agent_connection connection;
    int64_t expires_at;
};

/* How an errno from the agent refuses the request. Any other is INVALID_REQUEST. */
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
static TAILQ_HEAD(pool_list, pooled) pool = TAILQ_HEAD_INITIALIZER(pool);
static size_t pool_size;

static struct stream *remove_from_pool(struct pooled *pooled)
{
    struct stream *stream = pooled->connection.stream;

    TAILQ_REMOVE(&pool, pooled, by_age);
    pool_size--;
    free(pooled);
    return stream;
}

/* A pooled connection that has become readable was closed by its node. */
static void close_expired(void)
{
    for (struct pooled *pooled = TAILQ_FIRST(&pool), *older; pooled; pooled = older) {
        older = TAILQ_NEXT(pooled, by_age);
        if (pooled->expires_at < now_ms() || !socket_is_idle(pooled->connection.stream->fd))
            stream_free(remove_from_pool(pooled));
    }
}

void agent_connections_expire_loop(void)
{
    for (;; fiber_sleep(SECONDS(2)))
        close_expired();
}

static struct stream *take_from_pool(const char *key)
{
    for (struct pooled *pooled = TAILQ_FIRST(&pool), *older; pooled; pooled = older) {
        older = TAILQ_NEXT(pooled, by_age);
        if (!text_equal(pooled->connection.key, key))
            continue;

        AUTO_STREAM struct stream *stream = remove_from_pool(pooled);
        if (socket_is_idle(stream->fd))
            return TAKE(stream);
    }
    return NULL;
}

static int fail_unreachable(struct agent_connection *connection, struct error *err)
{
    connection->idle = false;
    if (err->code == ECANCELED)
        return failed(err);
    request_set_refusal(connection->request,
                        err->code == EUSERS ? RATE_LIMITED : SERVICE_UNAVAILABLE);
    return fail(err, ENOLINK, "the %s cannot be reached: %s",
                connection->to_snapshot ? "snapshot" : "sandbox", err->message);
}

static int connect_to(struct agent_connection *connection, const char *address, struct error *err)
{
    return data_path_dial(address, deadline_in(OPEN_TIMEOUT), &connection->stream, err);
}

static int dial(struct agent_connection *connection, const struct target *target, struct error *err)
{
    struct ticket ticket = {target->sandbox_id.text, target->generation,
                            wall_us() + TICKET_LIFETIME_US};
    struct digest signature = ticket_signature(&ticket);

    ticket.signature = signature.text;
    TRY(connect_to(connection, target->data_address, err));
    return frame_call(connection->stream, MESSAGE_OF(ticket, &ticket), err);
}

int agent_connection_open(struct agent_connection *connection, struct request *request,
                          const struct target *target, struct error *err)
{
    agent_connection_close(connection);
    connection->request = request;
    FORMAT(connection->key, "%s/%ld", target->sandbox_id.text, target->generation);
    connection->stream = take_from_pool(connection->key);
    if (!connection->stream && dial(connection, target, err) < 0)
        return fail_unreachable(connection, err);
    connection->idle = true;
    activity_begin(&connection->activity, target->sandbox_id.text, target->use);
    return 0;
}

int agent_connection_open_store(struct agent_connection *connection, struct request *request,
                                const char *address, struct message ticket, struct error *err)
{
    agent_connection_close(connection);
    *connection = (struct agent_connection){request, .to_snapshot = true};
    if (connect_to(connection, address, err) < 0)
        return fail_unreachable(connection, err);
    return agent_connection_call(connection, ticket, TYPE(done), err);
}

int agent_connection_open_path(struct agent_connection *connection, struct request *request,
                               struct error *err)
{
    AUTO_TARGET struct target target = {0};

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    return agent_connection_open(connection, request, &target, err);
}

void agent_connection_close(struct agent_connection *connection)
{
    record_free(TAKE(connection->frame));
    activity_end(&connection->activity);
    if (connection->stream && connection->idle && !connection->to_snapshot &&
        connection->stream->input.length == 0) {
        struct pooled *pooled = NEW(struct pooled);

        buffer_done(&connection->stream->input);
        *pooled = (struct pooled){.connection = *connection,
                                  .expires_at = deadline_in(POOL_IDLE_TIMEOUT)};
        TAILQ_INSERT_HEAD(&pool, pooled, by_age);
        if (++pool_size > MAX_POOLED_CONNECTIONS)
            stream_free(remove_from_pool(TAILQ_LAST(&pool, pool_list)));
    } else {
        stream_free(connection->stream);
    }
    *connection = (struct agent_connection){0};
}

int agent_connection_send(struct agent_connection *connection, struct message message,
                          struct error *err)
{
    connection->idle = false;
    connection->stream->deadline = deadline_in(GUEST_TIMEOUT);
    return frame_send(connection->stream, message, err) < 0 ? fail_unreachable(connection, err) : 0;
}

static int refuse_with_failure(struct agent_connection *connection, const struct failure *failure,
                               struct error *err)
{
    enum refusal refusal = INVALID_REQUEST;

    for (size_t i = 0; i < COUNT(guest_refusals); i++)
        if (guest_refusals[i].code == failure->code)
            refusal = guest_refusals[i].refusal;
    connection->idle = true;

    int result = refuse(connection->request, err, refusal, "%s%s%s", failure->field ?: "",
                        failure->field ? ": " : "", failure->message);
    connection->request->guest_errno = (int)failure->code;
    if (failure->field)
        request_add_detail(connection->request, "field", failure->field);
    if (failure->code == ENOENT)
        request_add_detail(connection->request, "resource", "path");
    return result;
}

/* Unlike a broken connection, this is not retried. */
static int refuse_protocol_error(struct agent_connection *connection, const char *problem,
                                 struct error *err)
{
    connection->idle = false;
    return refuse(connection->request, err, FAILED_PRECONDITION, "the %s broke its protocol: %s",
                  connection->to_snapshot ? "snapshot's reader" : "sandbox's agent", problem);
}

int agent_connection_receive(struct agent_connection *connection, int64_t deadline,
                             struct error *err)
{
    connection->idle = false;
    connection->stream->deadline = deadline;

    int result = frame_receive(connection->stream, &connection->frame, err);
    if (result == -EBADMSG || result == -ENOSYS)
        return refuse_protocol_error(connection, err->message, err);
    if (result < 0)
        return err->code == ETIMEDOUT && now_ms() >= deadline ? failed(err)
                                                              : fail_unreachable(connection, err);
    return RECORD_AS(failure, connection->frame)
               ? refuse_with_failure(connection, connection->frame, err)
               : 0;
}

int agent_connection_reject_frame(struct agent_connection *connection, struct error *err)
{
    char problem[64];

    return refuse_protocol_error(
        connection, FORMAT(problem, "a wrong %s", record_type_of(connection->frame)->name), err);
}

int agent_connection_wait_done(struct agent_connection *connection, struct error *err)
{
    TRY(agent_connection_receive(connection, NO_DEADLINE, err));
    connection->idle = true;
    return RECORD_AS(done, connection->frame) ? 0 : agent_connection_reject_frame(connection, err);
}

static int receive_with_timeout(struct agent_connection *connection, struct error *err)
{
    int result = agent_connection_receive(connection, deadline_in(GUEST_TIMEOUT), err);

    return result == -ETIMEDOUT ? fail_unreachable(connection, err) : result;
}

int agent_connection_next(struct agent_connection *connection, const struct record_type *type,
                          bool *ended, struct error *err)
{
    TRY(receive_with_timeout(connection, err));
    *ended = RECORD_AS(done, connection->frame) != NULL;
    connection->idle = *ended;
    if (!*ended && record_type_of(connection->frame) != type)
        return agent_connection_reject_frame(connection, err);
    return 0;
}

int agent_connection_call(struct agent_connection *connection, struct message message,
                          const struct record_type *type, struct error *err)
{
    TRY(agent_connection_send(connection, message, err));
    TRY(receive_with_timeout(connection, err));
    connection->idle = true;
    return record_type_of(connection->frame) == type
               ? 0
               : agent_connection_reject_frame(connection, err);
}
