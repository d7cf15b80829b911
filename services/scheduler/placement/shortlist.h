/*
 * A few nodes worth asking the database about, from what nodes have said on the bus. It spares a
 * placement the reading of every node, and sends those that run at once to different rows. It may
 * be stale or empty: the database decides.
 */
#pragma once

#include "services/scheduler/snapshots/thinning.h"

/* Handles node.reported and store.surveyed. */
int shortlist_hear(struct bus_event *event, struct error *err);
/* Their ids with spaces between, for the caller to free. Nodes that suit equally take turns. */
char *shortlist_make(const struct snapshot *source, const struct shape *shape);
