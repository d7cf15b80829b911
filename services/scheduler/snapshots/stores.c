#include "services/scheduler/snapshots/stores.h"

#include "bus/bus.h"
#include "db/collector.h"
#include "db/sandboxes.h"
#include "db/snapshots.h"
#include "db/stores.h"
#include "lib/list.h"

int stores_handle_durable(struct bus_event *event, struct error *err)
{
    const struct capture *upload = event->body;

    TRY(db_snapshot_record_upload(event->scope.text, upload, err));
    return db_sandbox_note_durable_source(upload->snapshot_id, err);
}

static int record_store(const char *node_id, const struct store_survey *survey,
                        struct collector_row **collector, struct error *err)
{
    AUTO_ROLLBACK struct db *transaction = NULL;

    TRY(db_begin(&transaction, err));
    db_store_record_survey(transaction, node_id, survey);
    db_collector_elect(transaction, node_id);
    return db_collector_read_and_commit(&transaction, collector, err);
}

int stores_handle_survey(struct bus_event *event, struct error *err)
{
    const struct store_survey *survey = event->body;
    AUTO_ROWS struct collector_row *collector = NULL;
    AUTO_ROWS struct surveyed_snapshot_row *snapshots = NULL;
    AUTO_LIST struct list unneeded = {0};
    AUTO_LIST struct list not_durable = {0};

    TRY(record_store(event->scope.text, survey, &collector, err));
    if (*survey->names)
        TRY(db_snapshot_check_survey(survey, &snapshots, err));
    for (size_t i = 0; snapshots && i < db_row_count(snapshots); i++)
        list_add(snapshots[i].is_needed ? &not_durable : &unneeded, snapshots[i].id);

    struct store_verdict verdict = {
        .unneeded = list_array(&unneeded),
        .awaited = list_array(&not_durable),
        .collector = text_equal(collector->node_id, event->scope.text),
        .cluster_id = collector->cluster_id,
    };
    bus_publish((struct publication){
        .kind = STORE_JUDGED,
        .id = event->subject_id.text,
        .trace = event_trace_context(event),
        .body = MESSAGE_OF(store_verdict, &verdict),
        .scope = event->scope.text,
    });
    return 0;
}
