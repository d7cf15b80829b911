#include "services/scheduler/advance.h"

#include "lib/alloc.h"
#include "services/scheduler/place.h"

/* Longer than a node spends on any step before it reports a failure itself. */
#define OPERATION_PATIENCE MINUTES(15)

enum move {
    PLACE, /* give it a node and a new generation */
    TELL,  /* tell the node that it is on, or just record the goal if it is on none */
};

/* The first row that matches applies; a NULL state matches any. With none, the operation is
 * refused. */
static const struct transition {
    const char *kind, *from;
    enum move move;
    const char *meanwhile, *goal;
} transitions[] = {
    /* clang-format off */
    {"create_sandbox", "creating", PLACE, "creating", "running"},
    {"delete_sandbox", NULL,       TELL,  "deleting", "deleted"},
    /* clang-format on */
};

static const struct transition *find_transition(const char *kind, const char *state)
{
    for (const struct transition *row = transitions; row < transitions + COUNT(transitions); row++)
        if (text_equal(row->kind, kind) && (!row->from || text_equal(row->from, state)))
            return row;
    return NULL;
}

/* `node_id` is NULL unless the sandbox is being placed. */
static int launch(struct change *change, const struct transition *transition, const char *node_id,
                  struct error *err)
{
    TRY(db_query(
        change->transaction, NULL, err,
        "WITH started AS (UPDATE operations SET state = 'running', progress = $3, started_at = "
        "clock_timestamp(),"
        "  activates = $5::text IS NOT NULL WHERE id = $2)"
        " UPDATE sandboxes SET state = $3, desired = $4, revision = revision + 1, updated_at = "
        "now(),"
        "  generation = generation + ($5 IS NOT NULL)::int, node_id = coalesce($5, node_id)"
        " WHERE id = $1",
        change->sandbox_id, change_text(change, "op_id"), transition->meanwhile, transition->goal,
        node_id));
    TRY(change_reload(change, err));
    change_tell_node(change);
    return 0;
}

/* Returns 1 if the operation has ended, and 0 if it is in flight or waits for room. */
static int place(struct change *change, const struct transition *transition, struct error *err)
{
    struct id node_id;
    struct error refusal;

    int found = place_find_node(change, &node_id, &refusal);
    if (found > 0)
        return launch(change, transition, node_id.text, err);
    if (found == 0)
        return 0;
    if (found != -ENOSPC)
        return fail(err, refusal.code, "%s", refusal.message);
    if (text_equal(change_text(change, "state"), "creating"))
        TRY(change_settle(change, "failed", refusal.message, err));
    return change_finish_operation(change, "failed", "capacity_unavailable", refusal.message, err);
}

/* Returns as `place` does. */
static int start_oldest(struct change *change, struct error *err)
{
    const char *kind = change_text(change, "op_kind"), *state = change_text(change, "state");
    const struct transition *transition = find_transition(kind, state);

    if (db_boolean(change->row, 0, "op_superseded") && !text_equal(kind, "delete_sandbox"))
        return change_finish_operation(change, "canceled", "conflict",
                                       "the sandbox was deleted first", err);
    if (text_equal(change_text(change, "op_state"), "running"))
        return 0;
    if (!transition) {
        AUTO_FREE char *refusal =
            xasprintf("%s does not apply to a sandbox that is %s", kind, state);

        return change_finish_operation(change, "failed", "conflict", refusal, err);
    }
    if (transition->move == PLACE)
        return place(change, transition, err);
    if (change_text(change, "node_id"))
        return launch(change, transition, NULL, err);
    TRY(change_settle(change, transition->goal, NULL, err));
    return change_finish_operation(change, "succeeded", NULL, NULL, err);
}

int advance(struct change *change, struct error *err)
{
    int ended = 1;

    while (ended > 0 && change_text(change, "op_id"))
        ended = start_oldest(change, err);
    return ended < 0 ? ended : 0;
}

/* If the node still holds a VM when it returns, its inventory gets that revoked. */
static int give_up(struct change *change, struct error *err)
{
    AUTO_FREE char *reason =
        xasprintf("node %s did not answer in time; see its logs", change_text(change, "node_id"));

    if (text_equal(change_text(change, "desired"), "deleted")) {
        TRY(change_settle(change, "deleted", NULL, err));
        return change_finish_operation(change, "succeeded", NULL, NULL, err);
    }
    TRY(change_settle(change, "failed", reason, err));
    return change_finish_operation(change, "expired", "service_unavailable", reason, err);
}

int advance_sandbox(const char *sandbox_id, struct error *err)
{
    AUTO_CHANGE struct change change = {0};
    int found = change_begin(&change, sandbox_id, NULL, err);

    if (found <= 0)
        return found;
    if (text_equal(change_text(&change, "op_state"), "running") &&
        change_integer(&change, "op_age_ms") > OPERATION_PATIENCE)
        TRY(give_up(&change, err));
    change_tell_node(&change);
    TRY(advance(&change, err));
    return change_commit(&change, err);
}

int advance_requested(struct bus_event *event, struct error *err)
{
    AUTO_CHANGE struct change change = {0};
    int found = change_begin(&change, event->subject_id.text, event, err);

    if (found <= 0)
        return found;
    TRY(advance(&change, err));
    return change_commit(&change, err);
}
