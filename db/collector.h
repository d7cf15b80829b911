/* The table `collector`, whose one row names the node that collects garbage in object storage. */
#pragma once

#include "db/results.h"

/* Rows */

DB_ROW(collector_row,
    DB_TEXT(node_id)
    DB_TEXT(cluster_id));

/* Reads */

/* Gives one row, and commits the transaction in the same round trip. */
int db_collector_read_and_commit(struct db **transaction, struct collector_row **row,
                                 struct error *err) MUST_CHECK;

/* Writes */

/* Makes the node the collector, unless the store of the current one is alive. */
void db_collector_elect(struct db *transaction, const char *node_id);
