/* The table `stores`: the snapshot service of each node. */
#pragma once

#include "db/results.h"
#include "schemas/codec/record.h"

/* Whether a row of `stores` has reported lately. */
#define STORE_IS_ALIVE "seen_at > now() - interval '30 seconds'"

/* Rows */

DB_ROW(store_address_row, DB_TEXT(data_address));

/* Reads */

/* Finds the live store that reported last. */
int db_store_find_alive(struct store_address_row **row, struct error *err) MUST_CHECK;
/*
 * Finds a live store that can read one or two snapshots; `other_id` may be NULL. Any store can
 * download a durable snapshot, but one that already has it is preferred.
 */
int db_store_find_for_snapshots(const char *snapshot_id, const char *other_id,
                                struct store_address_row **row, struct error *err) MUST_CHECK;

/* Writes */

void db_store_record_survey(struct db *transaction, const char *node_id,
                            const struct store_survey *survey);
/* Deletes the stores that have been silent for a week. */
int db_store_purge_silent(struct error *err) MUST_CHECK;
