#include "services/api/closing.h"

#include "bus/bus.h"
#include "lib/alloc.h"

/* Of sandbox `s`: its newest operation of cause $2 since the node last closed or opened. */
#define WITH_ATTEMPT \
    "SELECT s.id, s.org_id, o.id IS NOT NULL begun, o.completed_at IS NOT NULL ended, o.error" \
    " FROM sandboxes s LEFT JOIN LATERAL (SELECT * FROM operations" \
    "  WHERE sandbox_id = s.id AND cause = $2 AND state <> 'succeeded'" \
    "    AND created_at >= (SELECT turned_at FROM nodes WHERE id = $1)" \
    "  ORDER BY position DESC LIMIT 1) o ON true WHERE "

struct turn {
    const char *closed, *kind, *cause;
    const char *query; /* of the sandboxes that it has yet to move */
};

static int begin(const struct turn *turn, const char *node_id, const char *sandbox_id,
                 const char *org_id, struct error *err)
{
    struct id id = id_new("op_");

    TRY(db_query(NULL, NULL, err,
                 "INSERT INTO operations (id, org_id, sandbox_id, kind, cause, arguments)"
                 " VALUES ($1, $2, $3, $4, $5, jsonb_build_object('node_id', $6::text))",
                 id.text, org_id, sandbox_id, turn->kind, turn->cause, node_id));
    bus_publish((struct publication){
        SANDBOX_REQUESTED,
        sandbox_id,
        {.trace = id.text, .org_id = org_id},
        MESSAGE(sandbox_request, sandbox_id, id.text, turn->kind, turn->cause)});
    return 0;
}

static int carry_on(struct request *request, const struct turn *turn, struct error *err)
{
    const char *node_id = request_parameter(request, "node_id");
    json_auto_t *failures = json_array();
    AUTO_ROWS PGresult *rows = NULL;
    int count, remaining = 0;

    TRY(count = db_query(NULL, NULL, err,
                         "UPDATE nodes SET closed = $2,"
                         "  turned_at = CASE closed WHEN $2 THEN turned_at ELSE now() END"
                         " WHERE id = $1",
                         node_id, turn->closed));
    if (count == 0)
        return refuse(request, err, NOT_FOUND, "there is no such node");
    TRY(count = db_query(NULL, &rows, err, turn->query, node_id, turn->cause));
    for (int row = 0; row < count; row++) {
        const char *id = db_text(rows, row, "id");

        if (!db_boolean(rows, row, "begun"))
            TRY(begin(turn, node_id, id, db_text(rows, row, "org_id"), err));
        if (db_boolean(rows, row, "ended"))
            json_array_append_new(failures, json_pack("{s:s,s:s}", "sandbox_id", id, "message",
                                                      db_text(rows, row, "error")));
        else
            remaining++;
    }
    return reply_json(request, 200,
                      json_pack("{s:i,s:O}", "remaining", remaining, "failures", failures));
}

int node_close(struct request *request, struct error *err)
{
    static const struct turn closing = {"true", "suspend_sandbox", "closing",
                                        WITH_ATTEMPT "s.node_id = $1 AND s.desired <> 'deleted'"};

    return carry_on(request, &closing, err);
}

int node_open(struct request *request, struct error *err)
{
    static const struct turn opening = {"false", "wake_sandbox", "opening",
                                        WITH_ATTEMPT "s.wakes_with = $1 AND s.state <> 'deleted'"};

    return carry_on(request, &opening, err);
}
