/* The scheduler's statements on the table `stores`, which lists each node's snapshot service. */
#pragma once

#include "db/scheduler/helpers.h"
#include "schemas/codec/record.h"

void db_store_record_survey(struct db *transaction, const char *node_id,
                            const struct store_survey *survey);
/* Deletes the stores that have been silent for a week. */
int db_store_purge_silent(struct error *err) MUST_CHECK;
