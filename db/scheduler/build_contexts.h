/* The scheduler's statement on the table `build_contexts`. */
#pragma once

#include "lib/postgres/query.h"

/* An expired context is kept for a while, since a build that is running may still use it. */
int db_build_context_purge_expired(struct error *err) MUST_CHECK;
