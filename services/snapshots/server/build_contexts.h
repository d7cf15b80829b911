/*
 * Build contexts: archives that users upload for a template build. They are kept in object storage,
 * in numbered parts, until they expire.
 */
#pragma once

#include "schemas/codec/frame.h"

/* Receives or sends the context that the ticket names. The caller has verified the ticket. */
int build_context_serve(struct stream *api, const struct context_ticket *ticket, struct error *err)
    MUST_CHECK;
/* A worker_job for the garbage collector. Deletes the contexts that no build can still use. */
int build_contexts_delete_expired(void *unused, struct error *err) MUST_CHECK;
