#include "services/scheduler/lifecycle/sandbox.h"

#include "lib/alloc.h"

/* What an operation that has succeeded says of how its sandbox is to wake, and of its use. */
struct intent {
    bool is_known, dozes, wakes_with_node, is_use;
};

/* Whether the kind of the operation in hand starts with one of these words. */
static bool is_one_of(const struct change *change, const char *const *verbs)
{
    while (*verbs && !text_after(change_text(change, "op_kind"), *verbs))
        verbs++;
    return *verbs;
}

/*
 * A sandbox that Berth has put to sleep by itself wakes on any use, until its user asks for a
 * state; and one that its user has woken has been used.
 */
static struct intent intent_of_operation(const struct change *change)
{
    const char *cause = change_text(change, "op_cause");
    const char *prior_state = change_text(change, "op_prior_state");
    bool closing = text_equal(cause, "closing");
    bool interrupted = closing && text_equal(prior_state, "running");

    if ((closing && !prior_state) ||
        is_one_of(change, TEXTS("checkpoint", "fork", "update", "enable", "disable", "delete")))
        return (struct intent){0};
    return (struct intent){
        .is_known = true,
        .dozes = interrupted || text_equal(cause, "idle") ||
                 (closing && untyped_boolean(change->row, 0, "dozing")),
        .wakes_with_node = interrupted,
        .is_use = !cause && !is_one_of(change, TEXTS("pause", "suspend", "stop", "kill")),
    };
}

/* One statement for all that may have changed, since each costs a new version of the row. */
static void settle(struct change *change, const char *state, const char *failure,
                   struct intent intent)
{
    const struct sandbox_report *report = change->report ?: &(struct sandbox_report){0};
    AUTO_FREE char *valid_failure = failure ? text_to_valid_utf8(failure) : NULL;
    bool leaves = state && !state_is_resident(state);

    change->freed_room |= leaves && change_text(change, "node_id");
    if (text_equal(state, "deleted"))
        db_defer(change->transaction,
                 "SELECT forget_snapshot(id) FROM snapshots WHERE sandbox_id = $1"
                 "  AND (label IS NULL OR state <> 'ready') ORDER BY id",
                 change->sandbox_id);
    db_defer(change->transaction,
             "UPDATE sandboxes SET state = coalesce($2, state), desired = coalesce($2, desired),"
             "  failure = CASE WHEN $2 IS NULL THEN failure ELSE $3 END,"
             "  updated_at = CASE WHEN $2 IS NULL THEN updated_at ELSE now() END,"
             "  node_id = CASE WHEN NOT $4 THEN node_id END,"
             "  source_type = CASE $2 WHEN 'stopped' THEN 'disk' ELSE source_type END,"
             "  env = CASE $2 WHEN 'deleted' THEN '{}' ELSE env END,"
             "  runtime = coalesce($5, runtime), accelerator = coalesce($6, accelerator),"
             "  machine = coalesce($7, machine), dozing = coalesce($8, dozing),"
             "  wakes_with = CASE WHEN $8 IS NULL THEN wakes_with ELSE $9::jsonb ->> 'node_id' END,"
             "  accessed_at = greatest(accessed_at, CASE WHEN $10 THEN now() END),"
             "  commanded_at = greatest(commanded_at, CASE WHEN $10 THEN now() END) WHERE id = $1",
             change->sandbox_id, state, valid_failure, DECIMAL(leaves), report->runtime,
             report->accelerator, report->machine, intent.is_known ? DECIMAL(intent.dozes) : NULL,
             intent.wakes_with_node ? change_text(change, "op_arguments") : NULL,
             DECIMAL(intent.is_use));
}

void change_settle(struct change *change, const char *state, const char *failure)
{
    settle(change, state, failure, (struct intent){0});
}

static int finish(struct change *change, struct operation_outcome outcome, const char *state)
{
    outcome.operation_id = change_text(change, "op_id");
    outcome.sandbox_id = change->sandbox_id;
    outcome.kind = operation_kind_parse(change_text(change, "op_kind"));
    outcome.parent_id = change_text(change, "parent_id");
    db_defer(change->transaction,
             "UPDATE operations SET state = $2, progress = coalesce($4, $2), error_code = $3,"
             "  error = $4, completed_at = clock_timestamp(),"
             "  result = CASE WHEN $2 = 'succeeded' THEN jsonb_build_object('type', 'sandbox',"
             "    'sandbox_id', sandbox_id, 'state', $5::text,"
             "    'action', nullif(replace(kind, '_sandbox', ''), 'create'))"
             "    || coalesce(result, '{}') END WHERE id = $1",
             outcome.operation_id, operation_state_name(outcome.state), outcome.error_code,
             outcome.error, state);
    change_publish(change, (struct publication){OPERATION_FINISHED, outcome.operation_id,
                                                .body = MESSAGE_OF(operation_outcome, &outcome)});
    change->op_has_ended = true;
    return 1;
}

int change_succeed(struct change *change, const char *state)
{
    struct intent intent = intent_of_operation(change);

    if (state || intent.is_known)
        settle(change, state, NULL, intent);
    return finish(change, (struct operation_outcome){.state = OP_STATE_SUCCEEDED},
                  state ?: change_text(change, "state"));
}

int change_fail(struct change *change, const char *outcome, const char *error_code,
                const char *error)
{
    AUTO_FREE char *valid_error = error ? text_to_valid_utf8(error) : NULL;

    db_defer(
        change->transaction,
        "UPDATE snapshots SET state = 'failed', failure = $2 WHERE id = $1 AND state = 'creating'",
        change_text(change, "op_snapshot_id"), valid_error);
    return finish(change,
                  (struct operation_outcome){.state = operation_state_parse(outcome),
                                             .error_code = error_code,
                                             .error = valid_error},
                  NULL);
}

int change_cancel(struct change *change)
{
    return change_fail(change, "canceled", "conflict", "the sandbox was deleted first");
}

int change_fail_on_node(struct change *change, const char *error_code, const char *error)
{
    if (text_equal(change_text(change, "op_kind"), "update_sandbox"))
        return change_succeed(change, NULL);
    return change_fail(change, "failed", error_code, error);
}

int change_refuse(struct change *change, const char *error_code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *reason = xvasprintf(format, arguments);
    va_end(arguments);
    return change_fail(change, "failed", error_code, reason);
}
