/*
 * Picks a few nodes that are worth asking the database about, from the nodes' own reports on the
 * bus. That saves a placement from reading every node, and sends concurrent placements to different
 * rows. A shortlist may be stale or empty, because the database makes the decision.
 */
#pragma once

#include "schemas/events.h"

/* Handles node.reported and store.surveyed. */
int shortlist_handle_report(struct bus_event *event, struct error *err);
/*
 * Returns node ids separated by spaces, which the caller frees. Nodes that suit equally well are
 * listed in rotation.
 */
char *shortlist_make(const char *source, bool is_template, const struct shape *shape);
