#include "services/api/admin/drain.h"

#include "bus/bus.h"
#include "db/expressions.h"
#include "lib/alloc.h"

/* A call that comes this long after the last operation has ended tries those that failed again. */
#define ROUND_ENDS_AFTER "interval '5 seconds'"

/* Of sandbox `s`: its newest operation of cause $2 since the node last closed or opened. */
#define WITH_ATTEMPT \
    "SELECT s.id, s.org_id, o.id IS NOT NULL begun, o.completed_at IS NOT NULL ended, o.error" \
    " FROM sandboxes s LEFT JOIN LATERAL (SELECT * FROM operations" \
    "  WHERE sandbox_id = s.id AND cause = $2 AND state <> 'succeeded'" \
    "    AND created_at >= (SELECT turned_at FROM nodes WHERE id = $1)" \
    "  ORDER BY position DESC LIMIT 1) o ON true WHERE "

/* Operations on each sandbox that the query gives, which are those that have yet to move. */
struct step {
    const char *kind, *cause, *query;
    bool moves; /* the scheduler wakes it again at once */
};

struct progress {
    int remaining;
    json_t *failures;
};

#define ON_THE_NODE WITH_ATTEMPT "s.node_id = $1 AND s.desired <> 'deleted'"

static const struct step suspending = {"suspend_sandbox", "closing", ON_THE_NODE};
static const struct step moving = {"suspend_sandbox", "closing", ON_THE_NODE, true};
static const struct step waking = {"wake_sandbox", "opening",
                                   WITH_ATTEMPT "s.wakes_with = $1 AND s.state <> 'deleted'"};

static int begin(const struct step *step, const char *node_id, const char *sandbox_id,
                 const char *org_id, struct error *err)
{
    struct id id = id_new("op_");

    TRY(untyped_query(
        NULL, NULL, err,
        "INSERT INTO operations (id, org_id, sandbox_id, kind, cause, arguments)"
        " VALUES ($1, $2, $3, $4, $5, "
        "  jsonb_strip_nulls(jsonb_build_object('node_id', $6::text, 'moves', $7::bool)))",
        id.text, org_id, sandbox_id, step->kind, step->cause, node_id,
        step->moves ? "true" : NULL));
    bus_publish((struct publication){SANDBOX_REQUESTED,
                                     sandbox_id,
                                     {.trace_id = id.text, .org_id = org_id},
                                     MESSAGE(sandbox_request, sandbox_id, id.text,
                                             operation_kind_parse(step->kind), step->cause)});
    return 0;
}

static int carry_on(const struct step *step, const char *node_id, struct progress *progress,
                    struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int count = untyped_query(NULL, &rows, err, step->query, node_id, step->cause);

    for (int row = 0; row < count; row++) {
        const char *id = untyped_text(rows, row, "id");

        if (!untyped_boolean(rows, row, "begun"))
            TRY(begin(step, node_id, id, untyped_text(rows, row, "org_id"), err));
        if (untyped_boolean(rows, row, "ended"))
            json_array_append_new(progress->failures,
                                  json_pack("{s:s,s:s}", "sandbox_id", id, "message",
                                            untyped_text(rows, row, "error")));
        else
            progress->remaining++;
    }
    return count;
}

/* The first step, which may be NULL, takes sandboxes off the node; the second may be too. */
static int turn(struct request *request, const struct step *first, const struct step *second,
                struct error *err)
{
    const char *node_id = request_parameter(request, "node_id");
    json_auto_t *failures = json_array();
    struct progress progress = {0, failures};
    int found = untyped_query(
        NULL, NULL, err,
        "UPDATE nodes SET closed = $2, draining = $3, turned_at = CASE"
        "  WHEN (closed, draining) = ($2, $3) AND EXISTS (SELECT FROM operations"
        "    WHERE arguments ->> 'node_id' = $1 AND (completed_at IS NULL"
        "      OR completed_at > now() - " ROUND_ENDS_AFTER ")) THEN turned_at ELSE now() END"
        " WHERE id = $1",
        node_id, DECIMAL(first != NULL), DECIMAL(first && first->moves));

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no such node");
    if (first)
        TRY(carry_on(first, node_id, &progress, err));
    if (first) {
        int uploads = untyped_query(NULL, NULL, err, SOURCES_TO_UPLOAD, node_id);

        TRY(uploads);
        progress.remaining += uploads;
    }
    if (second)
        TRY(carry_on(second, node_id, &progress, err));
    return reply_json(
        request, 200,
        json_pack("{s:i,s:O}", "remaining", progress.remaining, "failures", failures));
}

int node_close(struct request *request, struct error *err)
{
    return turn(request, &suspending, NULL, err);
}

int node_drain(struct request *request, struct error *err)
{
    return turn(request, &moving, &waking, err);
}

int node_open(struct request *request, struct error *err)
{
    return turn(request, NULL, &waking, err);
}
