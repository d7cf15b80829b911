#include "db/stores.h"

#include "db/parameters.h"
#include "db/purge.h"
#include "lib/alloc.h"

int db_store_find_alive(struct store_address_row **row, struct error *err)
{
    return db_query(NULL, store_address_row, row, err,
                    "SELECT data_address FROM stores WHERE " STORE_IS_ALIVE
                    " ORDER BY seen_at DESC LIMIT 1");
}

int db_store_find_for_snapshots(const char *snapshot_id, const char *other_id,
                                struct store_address_row **row, struct error *err)
{
    return db_query(NULL, store_address_row, row, err,
                    "SELECT data_address FROM stores n, snapshots s"
                    " WHERE s.id IN ($1, $2) AND " STORE_IS_ALIVE " GROUP BY n.node_id"
                    " HAVING bool_and(s.durable OR s.node_id = n.node_id)"
                    " ORDER BY bool_or(s.node_id = n.node_id) DESC, n.node_id LIMIT 1",
                    snapshot_id, other_id);
}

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
