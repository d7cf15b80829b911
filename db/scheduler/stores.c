#include "db/scheduler/stores.h"

#include "lib/alloc.h"

void db_store_record_survey(struct db *transaction, const char *node_id,
                            const struct store_survey *survey)
{
    AUTO_FREE char *held = db_join_names(survey->held);

    /* Keeping an equal array saves writing it again, since it may be large. */
    db_defer(
        transaction,
        "INSERT INTO stores (node_id, data_address, held) VALUES ($1, $2, string_to_array($3, ' '))"
        " ON CONFLICT (node_id) DO UPDATE SET data_address = $2, seen_at = now(),"
        "  held = CASE WHEN stores.held = excluded.held THEN stores.held ELSE excluded.held END",
        node_id, survey->data_address, held);
}

int db_store_purge_silent(struct error *err)
{
    return db_delete_in_steps(err, "DELETE FROM stores WHERE " NEXT_STEP_OF(
                                       "stores", "seen_at < now() - interval '7 days'"));
}
