/*
 * Runs one statement on behalf of many fibers. PostgreSQL's cost is almost the same for one row as
 * for fifty, so statements that run hundreds of times a second are batched. Use this through
 * db_batch_query and db_batch_execute in query.h.
 *
 * Each caller passes single values. The statement receives each parameter as an array, with one
 * element per caller. Its result needs a `batch_index` column that says whose row each one is:
 *
 *     SELECT batch_index, … FROM unnest($1::text[]) WITH ORDINALITY input (id, batch_index) …
 *
 * When joining a table, also add `id = ANY ($1)`. Otherwise a plan that was made while the table
 * was small may scan all of it.
 *
 * Batches run outside any transaction, one at a time. If a batch fails and the database is still
 * reachable, the statement is retried for each caller separately, so that one caller's bad input
 * does not fail the others.
 *
 * After a short burst, a statement runs at most once per `interval_ms`. An occasional caller
 * therefore never waits.
 */
#pragma once

#include "lib/postgres/connection.h"

#define BATCH_INDEX_COLUMN "batch_index"

/* Like db_run, but gives only this caller's rows, or NULL if it has none. */
int batch_run(PGresult **rows, struct error *err, int64_t interval_ms, struct statement statement)
    MUST_CHECK;
