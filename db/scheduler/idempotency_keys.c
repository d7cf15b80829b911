#include "db/scheduler/idempotency_keys.h"

int db_idempotency_key_purge_expired(const char *lifetime, int64_t max_age_ms, struct error *err)
{
    return db_delete_in_steps(
        err,
        "DELETE FROM idempotency_keys WHERE " NEXT_STEP_OF(
            "idempotency_keys",
            "created_at < now() - least($2::interval, $3::bigint * interval '1 ms')"),
        lifetime, DECIMAL(max_age_ms));
}
