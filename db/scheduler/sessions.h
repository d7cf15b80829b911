/* The scheduler's statement on the table `sessions`. */
#pragma once

#include "db/scheduler/helpers.h"

int db_session_purge_expired(struct error *err) MUST_CHECK;
