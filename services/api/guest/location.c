#include "services/api/guest/location.h"

#include "db/sandboxes.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "services/api/sandboxes/operations.h"

#define WAKE_TIMEOUT MINUTES(5)

static int refuse_not_running(struct request *request, const char *id,
                              const struct sandbox_location_row *sandbox, const char *failure,
                              struct error *err)
{
    const char *state = sandbox_state_name(sandbox->state);
    enum sandbox_state desired = sandbox->desired;
    int result = refuse(request, err, CONFLICT, "sandbox %s is %s%s%s", id, state,
                        failure ? ": " : "", failure ?: "");
    AUTO_FREE char *remedy =
        xasprintf("POST /v1/sandboxes/%s:%s", id, desired == STATE_STOPPED ? "start" : "wake");

    request_add_detail(request, "reason", "sandbox_not_running");
    request_add_detail(request, "state", state);
    if (desired == STATE_PAUSED || desired == STATE_SUSPENDED || desired == STATE_STOPPED)
        request_add_detail(request, "wake", remedy);
    return result;
}

static int load(struct request *request, const char *id, struct sandbox_location_row **sandbox,
                struct error *err)
{
    TRY(db_sandbox_locate(request->org_id.text, id, sandbox, err));
    return *sandbox ? 0 : refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
}

/* Without `by_policy`, only a sandbox that Berth itself paused or suspended may be woken. */
static bool may_wake(const struct sandbox_location_row *sandbox, enum sandbox_use use,
                     bool by_policy)
{
    bool policy_allows =
        sandbox->wakes_on_access || (use == USE_COMMAND && sandbox->wakes_on_command);

    if (use == USE_MONITOR)
        return false;
    if (sandbox->desired != STATE_PAUSED && sandbox->desired != STATE_SUSPENDED)
        return false;
    /* A policy that lists only commands also applies after one of its own stages. */
    if (by_policy && sandbox->wakes_on_command && !policy_allows && !sandbox->was_interrupted)
        return false;
    return sandbox->auto_wake || (by_policy && policy_allows);
}

/* Waits for the operation that wakes the sandbox, starting one if needed, and reloads the row. */
static int wait_for_wake(struct request *request, struct id id, int64_t deadline,
                         struct sandbox_location_row **sandbox, struct error *err)
{
    const char *existing_id = (*sandbox)->waking_id;
    struct operation wake = {
        .id = existing_id ? id_copy(existing_id) : id_new("op_"),
        .sandbox_id = id,
        .kind = OP_WAKE,
        .is_repeat = existing_id != NULL,
    };
    AUTO_ROWS struct operation_view_row *outcome = NULL;

    if (!existing_id)
        TRY(operation_commit(request, &wake, NULL, err));
    TRY(operation_follow(request, &wake, deadline, &outcome, err));
    TRY(load(request, id.text, sandbox, err));
    if ((*sandbox)->state == STATE_RUNNING || (outcome && outcome->state == OP_STATE_SUCCEEDED))
        return 0;
    return refuse_not_running(request, id.text, *sandbox, outcome ? outcome->error : NULL, err);
}

static int find(struct request *request, struct id id, bool by_policy, struct target *target,
                struct error *err)
{
    int64_t deadline = deadline_in(WAKE_TIMEOUT);
    AUTO_ROWS struct sandbox_location_row *sandbox = NULL;

    TRY(load(request, id.text, &sandbox, err));
    while (sandbox->state != STATE_RUNNING) {
        if (!sandbox->waking_id && !may_wake(sandbox, target->use, by_policy))
            return refuse_not_running(request, id.text, sandbox, sandbox->failure, err);
        TRY(wait_for_wake(request, id, deadline, &sandbox, err));
    }
    target_done(target);
    *target = (struct target){
        .use = target->use,
        .sandbox_id = id,
        .node_id = id_copy(sandbox->node_id),
        .generation = sandbox->generation,
        .timeline = sandbox->timeline,
        .data_address = xstrdup(sandbox->data_address),
        .env = json_incref(sandbox->env),
    };
    activity_begin(&target->activity, id.text, target->use);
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
    AUTO_ROWS struct sandbox_rewind_row *rewind = NULL;

    TRY(db_sandbox_find_last_rewind(target->sandbox_id.text, &rewind, err));
    if (!rewind)
        return refuse(request, err, refusal, "the sandbox was restarted while the command ran");
    if (rewind->recovery_cause)
        return refuse(request, err, refusal, "the sandbox was recovered while the command ran: %s",
                      rewind->recovery_cause);
    return refuse(request, err, refusal, "the sandbox was rolled back while the command ran");
}

void target_done(struct target *target)
{
    activity_end(&target->activity);
    free(target->data_address);
    json_decref(target->env);
}
