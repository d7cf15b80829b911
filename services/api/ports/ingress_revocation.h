/* Cutting a connection into a sandbox when the session or open port that it came by is closed. */
#pragma once

#include "lib/async/fiber.h"

#define AUTO_GUARD AUTO(guard_done)

/* Set `id`, and `sql` to a statement that finds or changes a row for as long as $1 stands. */
struct guard {
    const char *id, *sql;
    const char **reason; /* set to "revoked" when it strikes; may be NULL */
    struct fiber *ward, *sentry;
};

/* From now on, the end of `id` cancels the calling fiber. */
void guard_start(struct guard *guard);
void guard_done(struct guard *guard);
/* Tells every API service's guards of `id` to look, once its end has been committed. */
void guard_alert(const char *id, const char *sandbox_id, const char *org_id);
