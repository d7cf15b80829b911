#include "services/api/target.h"

#include "lib/alloc.h"

static int refuse_not_running(struct request *request, const char *id, const PGresult *row,
                              struct error *err)
{
    const char *state = db_text(row, 0, "state"), *failure = db_text(row, 0, "failure");
    int result = refuse(request, err, CONFLICT, "sandbox %s is %s%s%s", id, state,
                        failure ? ": " : "", failure ?: "");

    request_add_detail(request, "reason", "sandbox_not_running");
    request_add_detail(request, "state", state);
    return result;
}

int target_find(struct request *request, const char *sandbox_id, struct target *target,
                struct error *err)
{
    struct id id = id_copy(sandbox_id);
    AUTO_ROWS PGresult *row = NULL;
    int found = db_query(NULL, &row, err,
                         "SELECT state, failure, generation, env, node_id, data_address FROM "
                         "sandboxes s LEFT JOIN nodes n ON n.id = node_id"
                         " WHERE s.id = $1 AND org_id = $2 AND state <> 'deleted'",
                         id.text, request->org_id.text);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no sandbox %s", id.text);
    if (!text_equal(db_text(row, 0, "state"), "running"))
        return refuse_not_running(request, id.text, row, err);
    target_done(target);
    *target =
        (struct target){id, id_copy(db_text(row, 0, "node_id")), db_integer(row, 0, "generation"),
                        xstrdup(db_text(row, 0, "data_address")), db_json(row, 0, "env")};
    return 0;
}

void target_done(struct target *target)
{
    free(target->data_address);
    json_decref(target->env);
}
