#include "services/scheduler/change.h"

#include "lib/alloc.h"
#include "services/scheduler/upkeep.h"

struct letter {
    struct publication publication;
    struct id id, trace, scope;
};

bool state_is_resident(const char *state)
{
    return text_equal(state, "running");
}

int change_reload(struct change *change, struct error *err)
{
    return db_query(
        change->transaction, &change->row, err,
        "SELECT s.*, n.incarnation, o.id op_id, o.kind op_kind, o.state op_state,"
        "  o.activates op_activates, o.arguments op_arguments,"
        "  extract(epoch FROM now() - coalesce(o.started_at, o.created_at)) * 1000 op_age_ms,"
        "  EXISTS (SELECT FROM operations later WHERE later.sandbox_id = s.id"
        "    AND later.position > o.position AND later.kind = 'delete_sandbox') op_superseded"
        " FROM sandboxes s LEFT JOIN nodes n ON n.id = s.node_id"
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
    bool in_flight = text_equal(change_text(change, "op_state"), "running");
    bool activates = in_flight && db_boolean(change->row, 0, "op_activates");
    struct sandbox_spec spec = {
        .sandbox_id = change->sandbox_id,
        .org_id = change_text(change, "org_id"),
        .revision = change_integer(change, "revision"),
        .generation = change_integer(change, "generation"),
        .incarnation = change_text(change, "incarnation"),
        .operation_id = in_flight ? change_text(change, "op_id") : NULL,
        .desired = change_text(change, "desired"),
        .source = change_text(change, "source"),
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

int change_settle(struct change *change, const char *state, const char *failure, struct error *err)
{
    AUTO_FREE char *valid_failure = failure ? text_valid(failure) : NULL;
    bool resident = state_is_resident(state);

    change->freed_room |= !resident && change_text(change, "node_id");
    return db_query(
        change->transaction, NULL, err,
        "UPDATE sandboxes SET state = $2, desired = $2, failure = $3, updated_at = now(),"
        "  node_id = CASE WHEN $4 THEN node_id END,"
        "  env = CASE WHEN $2 = 'deleted' THEN '{}' ELSE env END"
        " WHERE id = $1",
        change->sandbox_id, state, valid_failure, resident ? "true" : "false");
}

int change_finish_operation(struct change *change, const char *state, const char *error_code,
                            const char *error, struct error *err)
{
    const char *id = change_text(change, "op_id");
    AUTO_FREE char *valid_error = error ? text_valid(error) : NULL;

    TRY(db_query(change->transaction, NULL, err,
                 "UPDATE operations o SET state = $2, progress = coalesce($4, $2), error_code = "
                 "$3, error = $4,"
                 "  completed_at = clock_timestamp(),"
                 "  result = CASE WHEN $2 = 'succeeded' THEN jsonb_build_object('type', 'sandbox',"
                 "    'sandbox_id', s.id, 'state', s.state,"
                 "    'action', nullif(replace(o.kind, '_sandbox', ''), 'create')) || "
                 "coalesce(result, '{}') END"
                 " FROM sandboxes s WHERE o.id = $1 AND s.id = o.sandbox_id",
                 id, state, error_code, valid_error));
    change_publish(change,
                   (struct publication){OPERATION_FINISHED, id,
                                        .body = MESSAGE(operation_outcome, id, change->sandbox_id,
                                                        change_text(change, "op_kind"), state,
                                                        error_code, valid_error)});
    return change_reload(change, err);
}
