/*
 * One statement for many fibers. Most of what a statement costs PostgreSQL is the same for one row
 * as for fifty, so those that a busy service runs hundreds of times a second are gathered.
 *
 * Each caller gives single values. The statement gets an array for each parameter, with an element
 * for each caller, and says in a column `batch_index` whose each row of its answer is:
 *
 *     SELECT batch_index, … FROM unnest($1::text[], $2::int[]) WITH ORDINALITY asked (id, count,
 * batch_index) …
 *
 * Join a table with `id = ANY ($1)` as well, or a plan made while it was small may read all of it.
 *
 * It runs alone, one execution at a time. If that fails, other than for want of the database, it
 * runs again for each caller by itself, so that none fails for another's fault.
 */
#pragma once

#include "lib/postgres/connection.h"

#define BATCH_INDEX_COLUMN "batch_index"

/*
 * Returns as untyped_query does, with the caller's own rows. Past a short burst the statement runs
 * only once in `pace_ms`, so a lone caller never waits.
 */
#define untyped_gather(rows, err, pace_ms, ...) \
    batch_run(rows, err, pace_ms, STATEMENT(__VA_ARGS__))

int batch_run(PGresult **rows, struct error *err, int64_t pace_ms, struct statement statement)
    MUST_CHECK;
