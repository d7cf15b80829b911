#include "db/collector.h"

#include "db/stores.h"

#define COLLECTOR_IS_ALIVE \
    "(SELECT " STORE_IS_ALIVE " FROM stores WHERE node_id = collector.node_id)"

int db_collector_read_and_commit(struct db **transaction, struct collector_row **row,
                                 struct error *err)
{
    return db_query_and_commit(
        transaction, collector_row, row, err,
        "SELECT (SELECT node_id FROM collector), id cluster_id FROM cluster");
}

void db_collector_elect(struct db *transaction, const char *node_id)
{
    db_defer(transaction,
             "INSERT INTO collector (node_id) SELECT $1"
             "  WHERE NOT EXISTS (SELECT FROM collector WHERE " COLLECTOR_IS_ALIVE ")"
             " ON CONFLICT (one) DO UPDATE SET node_id = $1"
             "  WHERE " COLLECTOR_IS_ALIVE " IS NOT true",
             node_id);
}
