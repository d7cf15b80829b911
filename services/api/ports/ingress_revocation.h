/* Ends a connection into a sandbox when the session or open port that admitted it is closed. */
#pragma once

#include "lib/async/fiber.h"
#include "lib/error.h"

#define AUTO_INGRESS_WATCH AUTO(ingress_watch_done)

/* The caller sets the first three members. */
struct ingress_watch {
    const char *id; /* of the session or the open port */
    int (*check)(const char *id, bool *is_open, struct error *err);
    const char **reason; /* set to "revoked" when the connection is ended; may be NULL */

    struct fiber *handler, *watcher;
};

/* Cancels the calling fiber once `id` is closed. */
void ingress_watch_start(struct ingress_watch *watch);
void ingress_watch_done(struct ingress_watch *watch);
/* Makes the watches of `id` in every API process check it. Call this after the commit. */
void ingress_publish_closed(const char *id, const char *sandbox_id, const char *org_id);
