/* Build contexts: bytes that the API keeps in object storage for a day or two. */
#pragma once

#include "schemas/codec/frame.h"

/* Takes in or gives out the context of a ticket that has been checked. */
int contexts_serve(struct stream *api, const struct context_ticket *ticket, struct error *err)
    MUST_CHECK;
/* A worker's job, for the collector: deletes those that no build can count on any more. */
int contexts_collect(void *unused, struct error *err) MUST_CHECK;
