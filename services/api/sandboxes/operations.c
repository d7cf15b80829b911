#include "services/api/sandboxes/operations.h"

#include <string.h>
#include <sys/param.h>

#include "bus/bus.h"
#include "lib/alloc.h"
#include "lib/postgres/query.h"
#include "services/api/http/idempotency.h"
#include "services/api/limits/quota.h"

#define MAX_WAIT SECONDS(3600)
/* How often the database is asked, in case the event that ends a wait is lost. */
#define POLL_MS 1000
#define MAX_UNFINISHED "100"

int64_t operation_preferred_deadline(const struct request *request)
{
    const char *preference = strcasestr(http_header(request->http, "prefer") ?: "", "wait=");
    double seconds = preference ? strtod(preference + strlen("wait="), NULL) : 0;

    return seconds > 0 ? deadline_in((int64_t)MIN(seconds * 1000, MAX_WAIT)) : 0;
}

/* Returns whether it has ended. */
static int load(struct request *request, const char *id, json_t **record, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    int found = untyped_gather(
        &row, err, DB_BATCH_NO_INTERVAL,
        "SELECT place, completed_at IS NOT NULL ended, json_build_object('id', id, 'kind', kind,"
        "  'state', state, 'target_type', 'sandbox', 'target_id', sandbox_id,"
        "  'progress_message', progress, 'terminal_error_code', error_code,"
        "  'terminal_error', CASE WHEN error IS NOT NULL THEN"
        "    json_build_object('operation_id', id, 'kind', kind, 'message', error) END,"
        "  'result', result, 'created_at', created_at, 'started_at', started_at,"
        "  'completed_at', completed_at,"
        "  'updated_at', coalesce(completed_at, started_at, created_at)) item"
        " FROM unnest($1::text[], $2::text[]) WITH ORDINALITY asked (wanted, org, place)"
        " JOIN operations ON id = ANY ($1) AND id = wanted AND org_id = org",
        id, request->org_id.text);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no operation %s", id);
    json_decref(*record);
    *record = untyped_json(row, 0, "item");
    return untyped_boolean(row, 0, "ended");
}

/* Returns whether it has ended. A database that is away for a moment does not end the wait. */
static int await_end(struct request *request, const char *id, struct bus_watch *watch,
                     int64_t deadline, json_t **record, struct error *err)
{
    int ended;

    do {
        if (bus_watch_next(watch, MIN(deadline, deadline_in(POLL_MS)), NULL) == -ECANCELED)
            return fail(err, ECANCELED, "the client has gone");
        ended = load(request, id, record, err);
    } while ((ended == 0 || ended == -ENOTCONN) && now_ms() < deadline);
    return ended;
}

int operation_get(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "operation_id");
    AUTO_UNWATCH struct bus_watch *watch = bus_watch(OPERATION_FINISHED, id);
    int64_t deadline = operation_preferred_deadline(request);
    json_auto_t *record = NULL;
    int ended;

    TRY(ended = load(request, id, &record, err));
    if (!ended && deadline)
        TRY(await_end(request, id, watch, deadline, &record, err));
    return reply_json(request, 200, TAKE(record));
}

int operation_exists(const struct operation *operation, struct error *err)
{
    if (!operation->is_old)
        return false;
    return untyped_query(NULL, NULL, err, "SELECT FROM operations WHERE id = $1",
                         operation->id.text);
}

int operation_commit(struct request *request, const struct operation *operation,
                     const json_t *arguments, struct error *err)
{
    AUTO_FREE char *arguments_text = json_serialize(arguments);
    AUTO_RESULT PGresult *row = NULL;
    int exists = operation_exists(operation, err);

    /* A repeat needs no room, and may find the quota filled by what it repeats. */
    if (exists != 0)
        return exists < 0 ? exists : 0;
    TRY(quota_check_operation(request, operation->sandbox_id.text, operation->kind, arguments,
                              err));
    TRY(untyped_query(
        NULL, &row, err,
        "WITH target AS (SELECT $3 = 'delete_sandbox' OR " MAX_UNFINISHED
        " > (SELECT count(*) FROM operations"
        "    WHERE sandbox_id = $2 AND completed_at IS NULL) has_room"
        "  FROM sandboxes WHERE id = $2 AND org_id = $4 AND state <> 'deleted'),"
        " added AS (INSERT INTO operations (id, sandbox_id, kind, org_id, arguments)"
        "  SELECT $1, $2, $3, $4, $5 FROM target WHERE has_room ON CONFLICT DO NOTHING)"
        " SELECT (SELECT has_room FROM target), EXISTS (SELECT FROM operations WHERE id = $1)"
        "  repeated",
        operation->id.text, operation->sandbox_id.text, operation->kind, request->org_id.text,
        arguments_text ?: "{}"));
    if (untyped_boolean(row, 0, "repeated") || untyped_boolean(row, 0, "has_room"))
        return 0;
    if (untyped_text(row, 0, "has_room"))
        return refuse(request, err, RATE_LIMITED,
                      "the sandbox has " MAX_UNFINISHED " unfinished operations already");
    return refuse(request, err, NOT_FOUND, "there is no sandbox %s", operation->sandbox_id.text);
}

int operation_follow(struct request *request, const struct operation *operation, int64_t deadline,
                     json_t **record, struct error *err)
{
    const char *id = operation->id.text, *sandbox_id = operation->sandbox_id.text;
    AUTO_UNWATCH struct bus_watch *watch = deadline ? bus_watch(OPERATION_FINISHED, id) : NULL;
    json_auto_t *latest = NULL;
    struct sandbox_request fact = {sandbox_id, id, operation_kind_parse(operation->kind)};

    if (*operation->template_image.text) {
        fact.template_image = operation->template_image.text;
        fact.shape = &operation->shape;
    }
    bus_publish((struct publication){SANDBOX_REQUESTED,
                                     sandbox_id,
                                     {.trace_id = id, .org_id = request->org_id.text},
                                     MESSAGE_OF(sandbox_request, &fact)});
    if (!deadline)
        return 0;

    /* The operation stands whatever becomes of the wait, and the caller must learn its id. */
    int ended = operation->is_old ? load(request, id, &latest, err) : 0;
    if (ended <= 0)
        ended = await_end(request, id, watch, deadline, &latest, err);
    if (ended > 0)
        *record = TAKE(latest);
    return ended == -ECANCELED ? ended : 0;
}

int operation_accept(struct request *request, const struct operation *operation, struct error *err)
{
    json_t *record = NULL;

    TRY(operation_follow(request, operation, operation_preferred_deadline(request), &record, err));
    return reply_json(request, 202,
                      json_pack("{s:s,s:s,s:o*}", "operation_id", operation->id.text, "sandbox_id",
                                operation->sandbox_id.text, "operation", record));
}

int operation_submit(struct request *request, const char *kind, const json_t *arguments,
                     struct error *err)
{
    AUTO_CLAIM struct claim claim = {0};

    TRY(claim_take(request, &claim, err));

    struct operation operation = {id_with_prefix("op_", claim.uuid.text),
                                  id_copy(request_parameter(request, "sandbox_id")), kind,
                                  claim.repeated};
    TRY(operation_commit(request, &operation, arguments, err));
    return operation_accept(request, &operation, err);
}

static enum refusal refusal_for(const char *error_code)
{
    for (enum refusal refusal = INVALID_REQUEST; refusal <= SERVICE_UNAVAILABLE; refusal++)
        if (text_equal(refusal_rows[refusal].code, error_code))
            return refusal;
    return text_equal(error_code, "capacity_unavailable") ? SERVICE_UNAVAILABLE : NOT_REFUSED;
}

int operation_await(struct request *request, const struct operation *operation, json_t **result,
                    struct error *err)
{
    json_auto_t *record = NULL;

    TRY(operation_follow(request, operation, deadline_in(MAX_WAIT), &record, err));
    if (!record)
        return refuse(request, err, SERVICE_UNAVAILABLE, "%s has not ended yet",
                      operation->id.text);
    if (!text_equal(json_get_text(record, "state"), "succeeded"))
        return refuse(request, err, refusal_for(json_get_text(record, "terminal_error_code")), "%s",
                      json_get_text(json_object_get(record, "terminal_error"), "message")
                          ?: "the operation failed");
    if (result)
        *result = json_incref(json_object_get(record, "result"));
    return 0;
}

int operation_run(struct request *request, struct id sandbox_id, const char *kind,
                  const json_t *arguments, json_t **result, struct error *err)
{
    struct operation operation = {id_new("op_"), sandbox_id, kind};

    return operation_commit(request, &operation, arguments, err)
               ?: operation_await(request, &operation, result, err);
}
