#include "services/scheduler/stores.h"

#include "bus/bus.h"
#include "lib/db.h"
#include "lib/list.h"
#include "schemas/sql.h"

int stores_hear_durable(struct bus_event *event, struct error *err)
{
    const struct capture *capture = event->body;

    TRY(db_query(NULL, NULL, err,
                 "UPDATE snapshots SET durable = $3::text IS NULL, failure = $3,"
                 "  stored_bytes = CASE WHEN $3 IS NULL THEN $2::bigint END"
                 " WHERE id = $1 AND node_id = $4 AND NOT durable AND state <> 'failed'",
                 capture->snapshot_id, DECIMAL(capture->stored_bytes), capture->error,
                 event->scope.text));
    /* For the trigger that notes a durable source. */
    return db_query(NULL, NULL, err,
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

/* Returns whether the node is the collector, which it stays for as long as it is heard from. */
static int record_store(const char *node_id, const struct store_survey *survey, struct error *err)
{
    AUTO_FREE char *held = joined(survey->held);

    TRY(db_query(NULL, NULL, err,
                 "INSERT INTO stores (node_id, data_address, held)"
                 " VALUES ($1, $2, string_to_array($3, ' ')) ON CONFLICT (node_id)"
                 " DO UPDATE SET data_address = $2, held = excluded.held, seen_at = now()",
                 node_id, survey->data_address, held));
    return db_query(NULL, NULL, err,
                    "INSERT INTO collector (node_id) VALUES ($1)"
                    " ON CONFLICT (one) DO UPDATE SET node_id = $1"
                    " WHERE collector.node_id = $1 OR NOT EXISTS ("
                    "  SELECT FROM stores WHERE node_id = collector.node_id AND " STORE_IS_ALIVE
                    ")",
                    node_id);
}

int stores_hear_survey(struct bus_event *event, struct error *err)
{
    const struct store_survey *survey = event->body;
    AUTO_FREE char *names = joined(survey->names);
    AUTO_LIST struct list unneeded = {0};
    AUTO_LIST struct list awaited = {0};
    AUTO_ROWS PGresult *rows = NULL;
    AUTO_ROWS PGresult *cluster = NULL;
    int elected, count;

    TRY(elected = record_store(event->scope.text, survey, err));
    TRY(db_query(NULL, &cluster, err, "SELECT id FROM cluster"));
    /* A hold only saves storing the same pages again, so that of a lost node may lapse. */
    TRY(count = db_query(
            NULL, &rows, err,
            "SELECT asked, NOT s.durable awaited, s.id IS NOT NULL"
            "  OR EXISTS (SELECT FROM sandboxes WHERE source = asked AND state <> 'deleted')"
            "  OR EXISTS (SELECT FROM sandboxes WHERE durable_source = asked AND state <> "
            "'deleted')"
            "  OR EXISTS (SELECT FROM template_releases WHERE snapshot_id = asked)"
            "  OR asked IN (SELECT unnest(held) FROM stores"
            "    WHERE seen_at > now() - interval '1 hour') needed"
            " FROM unnest(string_to_array($1, ' ')) asked"
            " LEFT JOIN snapshots s ON s.id = asked AND s.state <> 'failed'",
            names));
    for (int row = 0; row < count; row++) {
        if (!db_boolean(rows, row, "needed"))
            list_add(&unneeded, db_text(rows, row, "asked"));
        if (db_boolean(rows, row, "awaited"))
            list_add(&awaited, db_text(rows, row, "asked"));
    }
    bus_publish(
        (struct publication){STORE_JUDGED, event->subject_id.text, event_lineage(event),
                             MESSAGE(store_verdict, list_array(&unneeded), list_array(&awaited),
                                     elected > 0, db_text(cluster, 0, "id")),
                             event->scope.text});
    return 0;
}
