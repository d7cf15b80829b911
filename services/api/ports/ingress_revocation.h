/* Cutting a connection into a sandbox when the session or open port that it came by is closed. */
#pragma once

#include "lib/async/fiber.h"
#include "lib/error.h"

#define AUTO_GUARD AUTO(guard_done)

/* Set `id`, and `check` to a function that tells whether it is still open. */
struct guard {
    const char *id;
    int (*check)(const char *id, bool *is_open, struct error *err);
    const char **reason; /* set to "revoked" when it strikes; may be NULL */
    struct fiber *ward, *sentry;
};

/* From now on, the end of `id` cancels the calling fiber. */
void guard_start(struct guard *guard);
void guard_done(struct guard *guard);
/* Tells every API service's guards of `id` to look, once its end has been committed. */
void guard_alert(const char *id, const char *sandbox_id, const char *org_id);
