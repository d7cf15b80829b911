/*
 * The two steps of a plain create, each as one statement for all the creates that are at it. They
 * record what a change would, and wait for no lock. A create is plain if it is from a template, has
 * no quota to meet and nothing queued behind it, and finds room on its shortlist at once.
 *
 * Both return 1 if they have taken the step, and 0 if it is left to a change.
 */
#pragma once

#include "schemas/events.h"

/* On sandbox.requested. */
int express_place(const struct bus_event *event, struct error *err) MUST_CHECK;
/* On a node's report. */
int express_record(const struct bus_event *event, struct error *err) MUST_CHECK;
