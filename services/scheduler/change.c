#include "services/scheduler/change.h"

#include "lib/alloc.h"
#include "services/scheduler/upkeep.h"

struct letter {
    struct publication publication;
    struct id id, trace, scope;
};

bool state_is_resident(const char *state)
{
    return text_equal(state, "running") || text_equal(state, "paused");
}

int change_reload(struct change *change, struct error *err)
{
    return db_query(
        change->transaction, &change->row, err,
        "SELECT s.*, n.incarnation, n.closed AND NOT n.draining node_closed, l.lost node_lost,"
        "  o.cause op_cause, o.arguments ? 'moves' op_moves, o.id op_id, o.kind op_kind, o.state "
        "op_state,"
        "  o.activates op_activates, o.arguments op_arguments,"
        "  o.prior_state op_prior_state, o.snapshot_id op_snapshot_id,"
        "  o.snapshot_type op_snapshot_type, o.arguments ->> 'snapshot_name' op_snapshot_name,"
        "  o.result ? 'sandbox_ids' op_copying,"
        "  extract(epoch FROM now() - coalesce(o.started_at, o.created_at)) * 1000 op_age_ms,"
        "  EXISTS (SELECT FROM operations later WHERE later.sandbox_id = s.id"
        "    AND later.position > o.position AND later.kind = 'delete_sandbox') op_superseded"
        " FROM sandboxes s LEFT JOIN nodes n ON n.id = s.node_id"
        " LEFT JOIN leases l ON l.node_id = s.node_id"
        " LEFT JOIN LATERAL (SELECT * FROM operations WHERE sandbox_id = s.id"
        "    AND completed_at IS NULL ORDER BY position LIMIT 1) o ON true"
        " WHERE s.id = $1",
        change->sandbox_id);
}

int change_begin(struct change *change, const char *sandbox_id, const struct bus_event *cause,
                 struct error *err)
{
    *change = (struct change){sandbox_id, .cause = event_lineage(cause).cause};
    TRY(db_begin(&change->transaction, err));
    /* Apart from the read, which would otherwise see operations as they were before the wait. */
    TRY(db_query(change->transaction, NULL, err,
                 "SELECT FROM sandboxes WHERE id = $1 FOR NO KEY UPDATE", sandbox_id));
    return change_reload(change, err);
}

int change_commit(struct change *change, struct error *err)
{
    TRY(db_commit(&change->transaction, err));
    for (size_t i = 0; i < change->outbox.count; i++) {
        struct letter *letter = change->outbox.items[i];

        letter->publication.lineage.org_id = change_text(change, "org_id");
        bus_publish(letter->publication);
    }
    if (change->freed_room)
        upkeep_retry_queued();
    return 0;
}

void change_done(struct change *change)
{
    db_rollback(&change->transaction);
    PQclear(change->row);
    for (size_t i = 0; i < change->outbox.count; i++)
        record_free(((struct letter *)change->outbox.items[i])->publication.body.record);
    list_done_owning(&change->outbox);
}

const char *change_text(const struct change *change, const char *column)
{
    return db_text(change->row, 0, column);
}

int64_t change_integer(const struct change *change, const char *column)
{
    return db_integer(change->row, 0, column);
}

bool change_awaits_node(const struct change *change)
{
    return text_equal(change_text(change, "op_state"), "running") &&
           !db_boolean(change->row, 0, "op_copying");
}

void change_publish(struct change *change, struct publication publication)
{
    struct letter *letter = NEW(struct letter);
    const char *trace = change_text(change, "op_id");

    *letter = (struct letter){publication, id_copy(publication.id), id_copy(trace),
                              id_copy(publication.scope ?: CLUSTER)};
    letter->publication.id = letter->id.text;
    letter->publication.scope = letter->scope.text;
    letter->publication.lineage =
        (struct lineage){trace ? letter->trace.text : NULL, change->cause};
    letter->publication.body.record = record_copy(publication.body);
    list_add(&change->outbox, letter);
}

void change_tell_node(struct change *change)
{
    bool in_flight = change_awaits_node(change);
    bool activates = in_flight && db_boolean(change->row, 0, "op_activates");
    struct sandbox_spec spec = {
        .sandbox_id = change->sandbox_id,
        .org_id = change_text(change, "org_id"),
        .revision = change_integer(change, "revision"),
        .generation = change_integer(change, "generation"),
        .incarnation = change_text(change, "incarnation"),
        .operation_id = in_flight ? change_text(change, "op_id") : NULL,
        .desired = change_text(change, "desired"),
        .source = change_text(change, activates ? "op_snapshot_id" : "source"),
        .source_type = change_text(change, activates ? "op_snapshot_type" : "source_type"),
        .replaces = activates && state_is_resident(change_text(change, "op_prior_state")),
        .snapshot_id = in_flight && !activates ? change_text(change, "op_snapshot_id") : NULL,
        .forced = in_flight && text_equal(change_text(change, "op_kind"), "kill_sandbox"),
        .shape =
            &(struct shape){change_integer(change, "vcpu"), change_integer(change, "memory_mib"),
                            change_integer(change, "disk_mib")},
        .network_policy = change_text(change, "network_policy"),
    };

    if (spec.incarnation)
        change_publish(change, (struct publication){activates ? SANDBOX_PLACED : SANDBOX_CHANGED,
                                                    change->sandbox_id,
                                                    .body = MESSAGE_OF(sandbox_spec, &spec),
                                                    .scope = change_text(change, "node_id")});
}

int change_request(struct change *change, const char *sandbox_id, const char *kind,
                   const char *cause, struct error *err)
{
    struct id id = id_new("op_");

    change_publish(change, (struct publication){
                               SANDBOX_REQUESTED, sandbox_id,
                               .body = MESSAGE(sandbox_request, sandbox_id, id.text, kind, cause)});
    return db_query(
        change->transaction, NULL, err,
        "INSERT INTO operations (id, org_id, sandbox_id, kind, cause) VALUES ($1, $2, $3, $4, $5)",
        id.text, change_text(change, "org_id"), sandbox_id, kind, cause);
}

int change_wake_first(struct change *change, const char *kind, const char *cause, struct error *err)
{
    TRY(db_query(change->transaction, NULL, err,
                 "INSERT INTO operations (id, position, org_id, sandbox_id, kind, cause)"
                 " OVERRIDING SYSTEM VALUE VALUES ($1, 0, $2, $3, $4, $5)",
                 id_new("op_").text, change_text(change, "org_id"), change->sandbox_id, kind,
                 cause));
    return change_reload(change, err);
}

int change_settle(struct change *change, const char *state, const char *failure, struct error *err)
{
    AUTO_FREE char *valid_failure = failure ? text_valid(failure) : NULL;
    bool resident = state_is_resident(state);

    change->freed_room |= !resident && change_text(change, "node_id");
    if (text_equal(state, "deleted"))
        TRY(db_query(change->transaction, NULL, err,
                     "SELECT forget_snapshot(id) FROM snapshots WHERE sandbox_id = $1"
                     "  AND (label IS NULL OR state <> 'ready') ORDER BY id",
                     change->sandbox_id));
    return db_query(
        change->transaction, NULL, err,
        "UPDATE sandboxes SET state = $2, desired = $2, failure = $3, updated_at = now(),"
        "  node_id = CASE WHEN $4 THEN node_id END,"
        "  source_type = CASE $2 WHEN 'stopped' THEN 'disk' ELSE source_type END,"
        "  env = CASE WHEN $2 = 'deleted' THEN '{}' ELSE env END"
        " WHERE id = $1",
        change->sandbox_id, state, valid_failure, resident ? "true" : "false");
}

/*
 * After an operation that sets the state. A sandbox that Berth has put to sleep by itself wakes on
 * any use, until its user asks for a state; and one that its user has woken has been used.
 */
static int note_intent(struct change *change, struct error *err)
{
    return db_query(
        change->transaction, NULL, err,
        "WITH o AS (SELECT *, kind ~ '^(pause|suspend|stop|kill)_' halts,"
        "    cause = 'closing' AND prior_state = 'running' interrupts"
        "  FROM operations WHERE id = $2 AND state = 'succeeded'"
        "    AND kind !~ '^(checkpoint|fork|update|enable|disable|delete)_'"
        "    AND (cause IS DISTINCT FROM 'closing' OR prior_state IS NOT NULL)),"
        " used AS (SELECT now() at FROM o WHERE cause IS NULL AND NOT halts)"
        " UPDATE sandboxes s SET"
        "  dozing = (cause = 'idle' OR interrupts OR (cause = 'closing' AND dozing)) IS true,"
        "  wakes_with = CASE WHEN interrupts THEN arguments ->> 'node_id' END,"
        "  accessed_at = greatest(accessed_at, (SELECT at FROM used)),"
        "  commanded_at = greatest(commanded_at, (SELECT at FROM used))"
        " FROM o WHERE s.id = $1",
        change->sandbox_id, change_text(change, "op_id"));
}

int change_finish_operation(struct change *change, const char *state, const char *error_code,
                            const char *error, struct error *err)
{
    const char *id = change_text(change, "op_id");
    AUTO_FREE char *valid_error = error ? text_valid(error) : NULL;

    TRY(db_query(change->transaction, NULL, err,
                 "WITH untaken AS (UPDATE snapshots SET state = 'failed', failure = $4"
                 "  WHERE id = (SELECT snapshot_id FROM operations WHERE id = $1)"
                 "    AND state = 'creating')"
                 " UPDATE operations o SET state = $2, progress = coalesce($4, $2),"
                 "  error_code = $3, error = $4, completed_at = clock_timestamp(),"
                 "  result = CASE WHEN $2 = 'succeeded' THEN jsonb_build_object('type', 'sandbox',"
                 "    'sandbox_id', s.id, 'state', s.state,"
                 "    'action', nullif(replace(o.kind, '_sandbox', ''), 'create'))"
                 "    || coalesce(result, '{}') END"
                 " FROM sandboxes s WHERE o.id = $1 AND s.id = o.sandbox_id",
                 id, state, error_code, valid_error));
    TRY(note_intent(change, err));
    change_publish(change,
                   (struct publication){OPERATION_FINISHED, id,
                                        .body = MESSAGE(operation_outcome, id, change->sandbox_id,
                                                        change_text(change, "op_kind"), state,
                                                        error_code, valid_error)});
    return change_reload(change, err);
}

int change_refuse(struct change *change, const char *error_code, struct error *err,
                  const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *reason = xvasprintf(format, arguments);
    va_end(arguments);
    return change_finish_operation(change, "failed", error_code, reason, err);
}
