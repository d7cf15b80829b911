#include "services/scheduler/nodes.h"

#include "lib/alloc.h"
#include "lib/map.h"
#include "schemas/shape.h"
#include "services/scheduler/advance.h"

/* Returns whether the report is news: neither overtaken, nor from a clock that was just set back.
 */
static int record_node(const struct bus_event *event, struct error *err)
{
    const struct node_report *report = event->body;
    json_auto_t *warm = json_object();
    json_auto_t *machines = json_array();

    for (const struct stock *const *stock = report->warm; *stock; stock++)
        if ((*stock)->count > 0)
            json_object_set_new(warm, kind_name_of((*stock)->source, (*stock)->shape).text,
                                json_integer((*stock)->count));
    for (const char *const *name = report->machines; name && *name; name++)
        json_array_append_new(machines, json_text(*name));

    /* A heartbeat is not worth a flush, during which the row would hold placements up. */
    AUTO_FREE char *warm_text = json_serialize(warm);
    AUTO_FREE char *machines_text = json_serialize(machines);
    return db_query(
        NULL, NULL, err,
        "INSERT INTO nodes AS n (id, incarnation, data_address, runtime, accelerator, vcpu,"
        "  memory_mib, warm, runtime_reason, machines, reported_us)"
        " SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11"
        "  FROM set_config('synchronous_commit', 'off', true)"
        " ON CONFLICT (id) DO UPDATE SET incarnation = $2, data_address = $3, runtime = $4,"
        "  accelerator = $5, vcpu = $6, memory_mib = $7, warm = $8, runtime_reason = $9,"
        "  machines = $10, reported_us = $11, seen_at = now()"
        " WHERE n.reported_us <= $11 OR n.seen_at < now() - interval '5 seconds'",
        event->scope.text, report->incarnation, report->data_address, report->runtime,
        report->accelerator, DECIMAL(report->vcpu), DECIMAL(report->memory_mib), warm_text,
        report->runtime_reason, machines_text, DECIMAL(event->envelope->time_us));
}

/*
 * An inventory may be stale, so nothing is concluded from it. A sandbox that is missing, or held in
 * another generation or an older revision, is told to the node again, which knows; and a generation
 * is never given out twice, so revoking is safe.
 */
static int reconcile(const struct bus_event *event, struct error *err)
{
    const struct node_report *report = event->body;
    AUTO(map_done) struct map unexplained = {0};
    AUTO_ROWS PGresult *rows = NULL;
    const struct activation *held;
    int count;

    TRY(count = db_query(NULL, &rows, err,
                         "SELECT id, generation, revision, state = desired settled FROM sandboxes "
                         "WHERE node_id = $1",
                         event->scope.text));
    for (const struct activation *const *activation = report->sandboxes; *activation; activation++)
        map_put(&unexplained, (*activation)->sandbox_id, (void *)*activation);
    for (int row = 0; row < count; row++) {
        const char *id = db_text(rows, row, "id");

        held = map_remove(&unexplained, id);
        if (held && held->generation == db_integer(rows, row, "generation") &&
            held->revision >= db_integer(rows, row, "revision"))
            continue;
        if (db_boolean(rows, row, "settled"))
            TRY(advance_sandbox(id, err));
    }
    MAP_EACH (&unexplained, held)
        bus_publish((struct publication){SANDBOX_REVOKED, held->sandbox_id, event_lineage(event),
                                         MESSAGE_OF(activation, held), event->scope.text});
    return 0;
}

static int record_busy_guests(const struct node_report *report, struct error *err)
{
    AUTO_BUFFER struct buffer ids = {0};

    for (const struct activation *const *held = report->sandboxes; *held; held++)
        if ((*held)->busy)
            buffer_printf(&ids, "%s ", (*held)->sandbox_id);
    if (ids.length == 0)
        return 0;
    return db_query(NULL, NULL, err,
                    "UPDATE sandboxes SET busy_at = now()"
                    " FROM set_config('synchronous_commit', 'off', true) WHERE id IN (SELECT id"
                    "  FROM sandboxes WHERE id = ANY (string_to_array($1, ' '))"
                    "  FOR NO KEY UPDATE SKIP LOCKED)",
                    ids.data);
}

int nodes_hear_report(struct bus_event *event, struct error *err)
{
    int is_news = record_node(event, err);

    if (is_news <= 0)
        return is_news;
    TRY(record_busy_guests(event->body, err));
    return reconcile(event, err);
}
