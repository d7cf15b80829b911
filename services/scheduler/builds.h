/* Gives builds to builders, records how they end, and clears up after them. */
#pragma once

#include "schemas/events.h"

/* Renews the builder's attempts, gives it more if it has room, and tells it of those it lacks. */
int builds_hear_builder(struct bus_event *event, struct error *err);
int builds_hear_outcome(struct bus_event *event, struct error *err);

/* Chores. The first ends builds that cannot go on, and the sandboxes of attempts that are over. */
int builds_supervise(struct error *err);
int builds_forget_the_old(struct error *err);
