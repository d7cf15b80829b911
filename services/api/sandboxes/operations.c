#include "services/api/sandboxes/operations.h"

#include <string.h>
#include <sys/param.h>

#include "bus/bus.h"
#include "services/api/http/idempotency.h"
#include "services/api/limits/quota.h"

#define MAX_WAIT SECONDS(3600)
/* How often the database is polled, in case the event that ends a wait is lost. */
#define POLL_INTERVAL_MS 1000
#define MAX_UNFINISHED 100

int64_t operation_preferred_deadline(const struct request *request)
{
    const char *preference = strcasestr(http_header(request->http, "prefer") ?: "", "wait=");
    double seconds = preference ? strtod(preference + strlen("wait="), NULL) : 0;

    return seconds > 0 ? deadline_in((int64_t)MIN(seconds * 1000, MAX_WAIT)) : 0;
}

static int load(struct request *request, const char *id, struct operation_view_row **row,
                struct error *err)
{
    TRY(db_operation_view(request->org_id.text, id, row, err));
    return *row ? 0 : refuse(request, err, NOT_FOUND, "there is no operation %s", id);
}

/* Reloads the row until the operation ends or the deadline passes, even if the database is down. */
static int wait_for_end(struct request *request, const char *id, struct bus_watch *watch,
                        int64_t deadline, struct operation_view_row **row, struct error *err)
{
    int result;
    bool should_retry;

    do {
        if (bus_watch_next(watch, MIN(deadline, deadline_in(POLL_INTERVAL_MS)), NULL) == -ECANCELED)
            return fail(err, ECANCELED, "the client has gone");
        result = load(request, id, row, err);
        should_retry = result == -ENOTCONN || (result == 0 && *row && !(*row)->has_ended);
    } while (should_retry && now_ms() < deadline);
    return result;
}

int operation_get(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "operation_id");
    AUTO_UNWATCH struct bus_watch *watch = bus_watch(OPERATION_FINISHED, id);
    int64_t deadline = operation_preferred_deadline(request);
    AUTO_ROWS struct operation_view_row *row = NULL;

    TRY(load(request, id, &row, err));
    if (!row->has_ended && deadline)
        TRY(wait_for_end(request, id, watch, deadline, &row, err));
    return reply_json(request, 200, json_incref(row->item));
}

int operation_is_committed(const struct operation *operation, bool *is_committed, struct error *err)
{
    *is_committed = false;
    return operation->is_repeat ? db_operation_exists(operation->id.text, is_committed, err) : 0;
}

int operation_commit(struct request *request, const struct operation *operation,
                     const json_t *arguments, struct error *err)
{
    struct new_operation row = {
        .id = operation->id.text,
        .org_id = request->org_id.text,
        .sandbox_id = operation->sandbox_id.text,
        .kind = operation->kind,
        .arguments = arguments,
        .max_unfinished = operation->kind == OP_DELETE ? 0 : MAX_UNFINISHED,
    };
    enum enqueue_outcome outcome;
    bool is_committed;

    /* A repeat skips the quota check, because the first attempt may have filled the quota. */
    TRY(operation_is_committed(operation, &is_committed, err));
    if (is_committed)
        return 0;
    TRY(quota_check_operation(request, row.sandbox_id, row.kind, arguments, err));
    TRY(db_operation_enqueue(&row, &outcome, err));
    if (outcome == ENQUEUE_QUEUE_FULL)
        return refuse(request, err, RATE_LIMITED,
                      "the sandbox has %d unfinished operations already", MAX_UNFINISHED);
    if (outcome == ENQUEUE_NO_SANDBOX)
        return refuse(request, err, NOT_FOUND, "there is no sandbox %s", row.sandbox_id);
    return 0;
}

static void publish_requested(const struct request *request, const struct operation *operation)
{
    const char *id = operation->id.text, *sandbox_id = operation->sandbox_id.text;
    struct sandbox_request body = {sandbox_id, id, operation->kind};

    if (*operation->template_image.text) {
        body.template_image = operation->template_image.text;
        body.shape = &operation->shape;
    }
    bus_publish((struct publication){SANDBOX_REQUESTED,
                                     sandbox_id,
                                     {.trace_id = id, .org_id = request->org_id.text},
                                     MESSAGE_OF(sandbox_request, &body)});
}

int operation_follow(struct request *request, const struct operation *operation, int64_t deadline,
                     struct operation_view_row **outcome, struct error *err)
{
    const char *id = operation->id.text;
    AUTO_UNWATCH struct bus_watch *watch = deadline ? bus_watch(OPERATION_FINISHED, id) : NULL;
    AUTO_ROWS struct operation_view_row *row = NULL;

    publish_requested(request, operation);
    if (!deadline)
        return 0;

    /* A failed wait is not an error: the operation is committed, and the caller needs its id. */
    bool had_ended = operation->is_repeat && load(request, id, &row, err) == 0 && row->has_ended;
    if (!had_ended && wait_for_end(request, id, watch, deadline, &row, err) == -ECANCELED)
        return -ECANCELED;
    if (row && row->has_ended)
        *outcome = TAKE(row);
    return 0;
}

int operation_accept(struct request *request, const struct operation *operation, struct error *err)
{
    AUTO_ROWS struct operation_view_row *outcome = NULL;

    TRY(operation_follow(request, operation, operation_preferred_deadline(request), &outcome, err));
    return reply_json(request, 202,
                      json_pack("{s:s,s:s,s:O*}", "operation_id", operation->id.text, "sandbox_id",
                                operation->sandbox_id.text, "operation",
                                outcome ? outcome->item : NULL));
}

int operation_submit(struct request *request, enum operation_kind kind, const json_t *arguments,
                     struct error *err)
{
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};

    TRY(idempotency_begin(request, &idempotency, err));

    struct operation operation = {
        .id = id_with_prefix("op_", idempotency.uuid.text),
        .sandbox_id = id_copy(request_parameter(request, "sandbox_id")),
        .kind = kind,
        .is_repeat = idempotency.repeated,
    };
    TRY(operation_commit(request, &operation, arguments, err));
    return operation_accept(request, &operation, err);
}

/* Returns how to refuse a request whose operation has failed with that error code. */
static enum refusal refusal_for(const char *error_code)
{
    for (enum refusal refusal = INVALID_REQUEST; refusal <= SERVICE_UNAVAILABLE; refusal++)
        if (text_equal(refusal_table[refusal].code, error_code))
            return refusal;
    return text_equal(error_code, "capacity_unavailable") ? SERVICE_UNAVAILABLE : NOT_REFUSED;
}

int operation_await(struct request *request, const struct operation *operation, json_t **result,
                    struct error *err)
{
    AUTO_ROWS struct operation_view_row *outcome = NULL;

    TRY(operation_follow(request, operation, deadline_in(MAX_WAIT), &outcome, err));
    if (!outcome)
        return refuse(request, err, SERVICE_UNAVAILABLE, "%s has not ended yet",
                      operation->id.text);
    if (outcome->state != OP_STATE_SUCCEEDED)
        return refuse(request, err, refusal_for(outcome->error_code), "%s",
                      outcome->error ?: "the operation failed");
    if (result)
        *result = json_incref(json_object_get(outcome->item, "result"));
    return 0;
}

int operation_run(struct request *request, struct id sandbox_id, enum operation_kind kind,
                  const json_t *arguments, json_t **result, struct error *err)
{
    struct operation operation = {id_new("op_"), sandbox_id, kind};

    TRY(operation_commit(request, &operation, arguments, err));
    return operation_await(request, &operation, result, err);
}
