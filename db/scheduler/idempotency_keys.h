/* The scheduler's statement on the table `idempotency_keys`. */
#pragma once

#include "db/scheduler/helpers.h"

/* Deletes the keys that are older than either `lifetime`, an SQL interval, or `max_age_ms`. */
int db_idempotency_key_purge_expired(const char *lifetime, int64_t max_age_ms, struct error *err)
    MUST_CHECK;
