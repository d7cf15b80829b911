#include "services/api/guest/location.h"

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/list.h"
#include "services/api/sandboxes/operations.h"

#define WAKE_TIMEOUT MINUTES(5)

static int refuse_not_running(struct request *request, const char *id, const PGresult *row,
                              const char *failure, struct error *err)
{
    const char *state = untyped_text(row, 0, "state"), *desired = untyped_text(row, 0, "desired");
    int result = refuse(request, err, CONFLICT, "sandbox %s is %s%s%s", id, state,
                        failure ? ": " : "", failure ?: "");
    AUTO_FREE char *remedy = xasprintf("POST /v1/sandboxes/%s:%s", id,
                                       text_equal(desired, "stopped") ? "start" : "wake");

    request_add_detail(request, "reason", "sandbox_not_running");
    request_add_detail(request, "state", state);
    if (text_is_one_of(desired, TEXTS("paused", "suspended", "stopped")))
        request_add_detail(request, "wake", remedy);
    return result;
}

static int load(struct request *request, const char *id, PGresult **row, struct error *err)
{
    int found = untyped_query(
        NULL, row, err,
        "SELECT s.state, desired, failure, generation, timeline, env, node_id, data_address,"
        "  idle_policy -> 'wake_on' ? 'access' wakes_on_access,"
        "  idle_policy -> 'wake_on' ? 'command' wakes_on_command,"
        "  CASE WHEN s.state <> 'running' THEN dozing OR EXISTS (SELECT FROM operations"
        "    WHERE sandbox_id = s.id AND completed_at IS NULL AND (cause = 'idle' OR arguments ? "
        "'moves' AND prior_state = 'running')) END dozing,"
        "  CASE WHEN s.state <> 'running' THEN (SELECT id FROM operations WHERE sandbox_id = s.id"
        "    AND completed_at IS NULL AND kind ~ '^(wake|resume|restore|start|rollback)_'"
        "    ORDER BY position LIMIT 1) END waking_id"
        " FROM sandboxes s LEFT JOIN nodes n ON n.id = node_id"
        " WHERE s.id = $1 AND org_id = $2 AND s.state <> 'deleted'",
        id, request->org_id.text);

    return found ?: refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
}

static bool may_wake(const PGresult *row, enum use use, bool by_policy)
{
    bool allowed = untyped_boolean(row, 0, "wakes_on_access") ||
                   (use == FOR_COMMAND && untyped_boolean(row, 0, "wakes_on_command"));

    return use != FOR_WATCHING &&
           text_is_one_of(untyped_text(row, 0, "desired"), TEXTS("paused", "suspended")) &&
           (untyped_boolean(row, 0, "dozing") || (by_policy && allowed));
}

/* Waits for the operation that brings the sandbox back, which it begins if there is none. */
static int await_waking(struct request *request, struct id id, int64_t deadline, PGresult **row,
                        struct error *err)
{
    const char *under_way = untyped_text(*row, 0, "waking_id");
    struct operation waking = {under_way ? id_copy(under_way) : id_new("op_"), id, "wake_sandbox",
                               under_way != NULL};
    json_auto_t *outcome = NULL;

    if (!under_way)
        TRY(operation_commit(request, &waking, NULL, err));
    TRY(operation_follow(request, &waking, deadline, &outcome, err));
    TRY(load(request, id.text, row, err));
    if (text_equal(untyped_text(*row, 0, "state"), "running") ||
        text_equal(json_get_text(outcome, "state"), "succeeded"))
        return 0;
    return refuse_not_running(request, id.text, *row,
                              json_get_text(json_object_get(outcome, "terminal_error"), "message"),
                              err);
}

static int find(struct request *request, struct id id, bool by_policy, struct target *target,
                struct error *err)
{
    int64_t deadline = deadline_in(WAKE_TIMEOUT);
    AUTO_RESULT PGresult *row = NULL;

    TRY(load(request, id.text, &row, err));
    while (!text_equal(untyped_text(row, 0, "state"), "running")) {
        if (!untyped_text(row, 0, "waking_id") && !may_wake(row, target->use, by_policy))
            return refuse_not_running(request, id.text, row, untyped_text(row, 0, "failure"), err);
        TRY(await_waking(request, id, deadline, &row, err));
    }
    target_done(target);
    *target = (struct target){target->use,
                              id,
                              id_copy(untyped_text(row, 0, "node_id")),
                              untyped_integer(row, 0, "generation"),
                              untyped_integer(row, 0, "timeline"),
                              xstrdup(untyped_text(row, 0, "data_address")),
                              untyped_json(row, 0, "env")};
    hold_take(&target->hold, id.text, target->use);
    return 0;
}

int target_find(struct request *request, const char *sandbox_id, struct target *target,
                struct error *err)
{
    return find(request, id_copy(sandbox_id), true, target, err);
}

int target_find_again(struct request *request, struct target *target, struct error *err)
{
    return find(request, target->sandbox_id, false, target, err);
}

int target_refuse_rewound(struct request *request, const struct target *target,
                          enum refusal refusal, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    int found;

    TRY(found = untyped_query(
            NULL, &row, err,
            "SELECT cause FROM (SELECT recovery ->> 'cause' cause,"
            "    (recovery ->> 'recovered_at')::timestamptz happened_at"
            "    FROM sandboxes WHERE id = $1"
            "  UNION ALL SELECT NULL, completed_at FROM operations WHERE sandbox_id = $1"
            "    AND kind = 'rollback_sandbox' AND state = 'succeeded') changes"
            " WHERE happened_at IS NOT NULL ORDER BY happened_at DESC LIMIT 1",
            target->sandbox_id.text));
    if (!found)
        return refuse(request, err, refusal, "the sandbox was restarted while the command ran");
    if (untyped_text(row, 0, "cause"))
        return refuse(request, err, refusal, "the sandbox was recovered while the command ran: %s",
                      untyped_text(row, 0, "cause"));
    return refuse(request, err, refusal, "the sandbox was rolled back while the command ran");
}

void target_done(struct target *target)
{
    hold_release(&target->hold);
    free(target->data_address);
    json_decref(target->env);
}
