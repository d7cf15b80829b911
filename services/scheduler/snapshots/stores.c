#include "services/scheduler/snapshots/stores.h"

#include "bus/bus.h"
#include "db/expressions.h"
#include "lib/list.h"
#include "lib/postgres/query.h"

#define COLLECTOR_IS_ALIVE \
    "(SELECT " STORE_IS_ALIVE " FROM stores WHERE node_id = collector.node_id)"

int stores_hear_durable(struct bus_event *event, struct error *err)
{
    const struct capture *capture = event->body;

    TRY(untyped_query(NULL, NULL, err,
                      "UPDATE snapshots SET durable = $3::text IS NULL, failure = $3,"
                      "  stored_bytes = CASE WHEN $3 IS NULL THEN $2::bigint END"
                      " WHERE id = $1 AND node_id = $4 AND NOT durable AND state <> 'failed'",
                      capture->snapshot_id, DECIMAL(capture->stored_bytes), capture->error,
                      event->scope.text));
    /* For the trigger that notes a durable source. */
    return untyped_query(
        NULL, NULL, err,
        "UPDATE sandboxes SET source = source WHERE source = $1 AND state <> 'deleted'",
        capture->snapshot_id);
}

/* For string_to_array and the caller to free. No name has a space. */
static char *joined(const char *const *names)
{
    struct buffer text = {0};

    for (; *names; names++)
        buffer_printf(&text, "%s%s", text.length ? " " : "", *names);
    return buffer_take_text(&text);
}

/* `cluster` gets its `id` and its `collector`, which a node stays while it is heard from. */
static int record_store(const char *node_id, const char *data_address, const char *held,
                        PGresult **cluster, struct error *err)
{
    AUTO_ROLLBACK struct db *transaction = NULL;

    TRY(db_begin(&transaction, err));
    db_defer(
        transaction,
        "INSERT INTO stores (node_id, data_address, held)"
        " VALUES ($1, $2, string_to_array($3, ' ')) ON CONFLICT (node_id)"
        " DO UPDATE SET data_address = $2, seen_at = now(),"
        "  held = CASE WHEN stores.held = excluded.held THEN stores.held ELSE excluded.held END",
        node_id, data_address, held);
    db_defer(transaction,
             "INSERT INTO collector (node_id) SELECT $1 WHERE NOT EXISTS (SELECT FROM collector"
             "  WHERE " COLLECTOR_IS_ALIVE ")"
             " ON CONFLICT (one) DO UPDATE SET node_id = $1 WHERE " COLLECTOR_IS_ALIVE
             " IS NOT true",
             node_id);
    return untyped_commit_after(
        &transaction, cluster, err,
        STATEMENT("SELECT id, (SELECT node_id FROM collector) collector FROM cluster"));
}

int stores_hear_survey(struct bus_event *event, struct error *err)
{
    const struct store_survey *survey = event->body;
    AUTO_FREE char *names = joined(survey->names);
    AUTO_FREE char *held = joined(survey->held);
    AUTO_LIST struct list unneeded = {0};
    AUTO_LIST struct list awaited = {0};
    AUTO_RESULT PGresult *rows = NULL;
    AUTO_RESULT PGresult *cluster = NULL;
    int count = 0;

    TRY(record_store(event->scope.text, survey->data_address, held, &cluster, err));
    /* A hold only saves storing the same pages again, so that of a lost node may lapse. */
    if (*names)
        TRY(count = untyped_query(
                NULL, &rows, err,
                "SELECT asked, durable FROM unnest(string_to_array($1, ' ')) asked"
                " LEFT JOIN snapshots s ON s.id = asked AND s.state <> 'failed'"
                " WHERE CASE WHEN s.id IS NOT NULL THEN NOT durable"
                "  WHEN asked IN (SELECT snapshot_id FROM template_releases) THEN false"
                "  WHEN asked = ANY (string_to_array($2, ' ')) OR is_a_source(asked) THEN false"
                "  ELSE asked NOT IN (SELECT unnest(held) FROM stores"
                "    WHERE seen_at > now() - interval '1 hour') END",
                names, held));
    for (int row = 0; row < count; row++)
        list_add(untyped_text(rows, row, "durable") ? &awaited : &unneeded,
                 untyped_text(rows, row, "asked"));

    bool collects = text_equal(untyped_text(cluster, 0, "collector"), event->scope.text);
    bus_publish(
        (struct publication){STORE_JUDGED, event->subject_id.text, event_trace_context(event),
                             MESSAGE(store_verdict, list_array(&unneeded), list_array(&awaited),
                                     collects, untyped_text(cluster, 0, "id")),
                             event->scope.text});
    return 0;
}
