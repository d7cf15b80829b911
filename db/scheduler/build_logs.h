/* The scheduler's statement on the table `build_logs`. */
#pragma once

#include "lib/postgres/query.h"

/* Deletes the logs of builds that ended more than `age` ago, which is an SQL interval. */
int db_build_log_purge_finished(const char *age, struct error *err) MUST_CHECK;
