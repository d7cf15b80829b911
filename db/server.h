/* Statements about the PostgreSQL server itself, rather than a table. */
#pragma once

#include "db/results.h"

/* Gives the time at which the server started, in seconds since 1970. */
int db_server_start_time(int64_t *seconds, struct error *err) MUST_CHECK;
/*
 * Makes the transaction fail if it waits for a lock for more than a moment. That is sooner than
 * PostgreSQL looks for deadlocks, so this transaction is the one that gives way.
 */
void db_server_limit_lock_wait(struct db *transaction);
