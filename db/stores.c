#include "db/stores.h"

#include "db/expressions.h"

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
