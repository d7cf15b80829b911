/* Questions about the PostgreSQL server itself. */
#pragma once

#include "db/results.h"

/* Gives the time at which the server started, in seconds since 1970. */
int db_server_start_time(int64_t *seconds, struct error *err) MUST_CHECK;
