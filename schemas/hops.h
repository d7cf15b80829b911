/*
 * Where an operation's time went. Each of its events ends a hop, which began with the event that
 * caused it, or else the one before, and is put down to the service that published it.
 */
#pragma once

#include "lib/json.h"

struct hop {
    const json_t *event;
    const char *service, *type;
    int64_t began_us, ended_us;
    const struct hop *cause; /* NULL for the first, which takes no time */
};

/*
 * `events` is an array of event views, in the order in which they were heard. Returns a hop for
 * each, for the caller to free; they point into the views.
 */
struct hop *hops_of(const json_t *events);
