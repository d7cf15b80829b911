#include "services/scheduler/lifecycle/transaction.h"

#include "lib/alloc.h"
#include "services/scheduler/periodic.h"
#include "services/scheduler/placement/placement.h"

struct letter {
    struct publication publication;
    struct id id, trace, scope;
};

bool state_is_resident(const char *state)
{
    return text_equal(state, "running") || text_equal(state, "paused");
}

static const char reading[] =
    "SELECT s.org_id, s.parent_id, s.state, desired, revision, generation, s.node_id, machine,"
    "  source, source_type, s.vcpu, s.memory_mib, disk_mib, dozing, network_policy,"
    "  last_disk, attempt_id, term_ends_at, " NODE_IS_ALIVE " node_is_alive,"
    "  n.incarnation, n.closed AND NOT n.draining node_closed,"
    "  " ORG_IS_LIMITED " org_is_limited,"
    "  o.id op_id, o.kind op_kind, o.cause op_cause, o.state op_state, o.activates op_activates,"
    "  o.arguments op_arguments, o.arguments ? 'moves' op_moves,"
    "  o.arguments ->> 'snapshot_name' op_snapshot_name, o.prior_state op_prior_state,"
    "  o.snapshot_id op_snapshot_id, o.snapshot_type op_snapshot_type,"
    "  o.result ? 'sandbox_ids' op_copying, op_superseded, op_is_last,"
    "  date_part('epoch', now() - coalesce(started_at, o.created_at)) * 1000 op_age_ms"
    " FROM sandboxes s LEFT JOIN nodes n ON n.id = s.node_id"
    " LEFT JOIN (SELECT *, count(*) OVER () = 1 op_is_last,"
    "    bool_or(kind = 'delete_sandbox') OVER () op_superseded FROM operations"
    "  WHERE sandbox_id = $1 AND completed_at IS NULL ORDER BY position LIMIT 1) o ON true"
    " WHERE s.id = $1";

int change_reload(struct change *change, struct error *err)
{
    change->op_has_ended = false;
    return untyped_query(change->transaction, &change->row, err, reading, change->sandbox_id);
}

int change_begin(struct change *change, const char *sandbox_id, const struct bus_event *cause,
                 struct error *err)
{
    *change = (struct change){sandbox_id, .cause = event_trace_context(cause).cause_id};
    TRY(db_begin(&change->transaction, err));
    /* Apart from the read, which would otherwise see operations as they were before the wait. */
    db_defer(change->transaction, "SELECT FROM sandboxes WHERE id = $1 FOR NO KEY UPDATE",
             sandbox_id);
    return change_reload(change, err);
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
    return untyped_text(change->row, 0, column);
}

int64_t change_integer(const struct change *change, const char *column)
{
    return untyped_integer(change->row, 0, column);
}

bool change_awaits_node(const struct change *change)
{
    return text_equal(change_text(change, "op_state"), "running") &&
           !untyped_boolean(change->row, 0, "op_copying");
}

void change_publish(struct change *change, struct publication publication)
{
    struct letter *letter = NEW(struct letter);
    const char *trace = change_text(change, "op_id");

    *letter = (struct letter){publication, id_copy(publication.id), id_copy(trace),
                              id_copy(publication.scope ?: CLUSTER)};
    letter->publication.id = letter->id.text;
    letter->publication.scope = letter->scope.text;
    letter->publication.trace =
        (struct trace_context){trace ? letter->trace.text : NULL, change->cause};
    letter->publication.body.record = record_copy(publication.body);
    list_add(&change->outbox, letter);
}

static void queue_order(struct change *change)
{
    bool in_flight = change_awaits_node(change);
    bool activates = in_flight && untyped_boolean(change->row, 0, "op_activates");
    struct sandbox_spec spec = {
        .sandbox_id = change->sandbox_id,
        .org_id = change_text(change, "org_id"),
        .revision = change_integer(change, "revision"),
        .generation = change_integer(change, "generation"),
        .incarnation = change_text(change, "incarnation"),
        .operation_id = in_flight ? change_text(change, "op_id") : NULL,
        .desired = sandbox_state_parse(change_text(change, "desired")),
        .source = change_text(change, activates ? "op_snapshot_id" : "source"),
        .source_type = snapshot_type_parse(
            change_text(change, activates ? "op_snapshot_type" : "source_type")),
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

int change_commit(struct change *change, struct error *err)
{
    if (change->tells_node) {
        TRY(untyped_commit_after(&change->transaction, &change->row, err,
                                 STATEMENT(reading, change->sandbox_id)));
        queue_order(change);
    } else {
        TRY(db_commit(&change->transaction, err));
    }
    for (size_t i = 0; i < change->outbox.count; i++) {
        struct letter *letter = change->outbox.items[i];

        letter->publication.trace.org_id = change_text(change, "org_id");
        bus_publish(letter->publication);
    }
    if (change->freed_room)
        upkeep_retry_queued();
    return 0;
}

void change_request(struct change *change, const char *sandbox_id, const char *kind,
                    const char *cause)
{
    struct id id = id_new("op_");

    change_publish(change,
                   (struct publication){SANDBOX_REQUESTED, sandbox_id,
                                        .body = MESSAGE(sandbox_request, sandbox_id, id.text,
                                                        operation_kind_parse(kind), cause)});
    db_defer(
        change->transaction,
        "INSERT INTO operations (id, org_id, sandbox_id, kind, cause) VALUES ($1, $2, $3, $4, $5)",
        id.text, change_text(change, "org_id"), sandbox_id, kind, cause);
}

int change_wake_first(struct change *change, const char *kind, const char *cause,
                      const char *arguments, struct error *err)
{
    db_defer(change->transaction,
             "INSERT INTO operations (id, position, org_id, sandbox_id, kind, cause, arguments)"
             " OVERRIDING SYSTEM VALUE VALUES ($1, 0, $2, $3, $4, $5, $6)",
             id_new("op_").text, change_text(change, "org_id"), change->sandbox_id, kind, cause,
             arguments);
    return change_reload(change, err);
}
