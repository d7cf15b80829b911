/* Cutting a connection into a sandbox when the session or open port that it came by is closed. */
#pragma once

#include "lib/async/fiber.h"
#include "lib/error.h"

#define AUTO_INGRESS_WATCH AUTO(ingress_watch_done)

/* Set `id`, and `check` to a function that tells whether it is still open. */
struct ingress_watch {
    const char *id;
    int (*check)(const char *id, bool *is_open, struct error *err);
    const char **reason; /* set to "revoked" when it strikes; may be NULL */
    struct fiber *ward, *sentry;
};

/* From now on, the end of `id` cancels the calling fiber. */
void ingress_watch_start(struct ingress_watch *guard);
void ingress_watch_done(struct ingress_watch *guard);
/* Tells every API service's guards of `id` to look, once its end has been committed. */
void ingress_publish_closed(const char *id, const char *sandbox_id, const char *org_id);
