/* Which event a node publishes to report each state of a sandbox. */
#pragma once

#include "schemas/events.h"
#include "schemas/lifecycle.h"

/* Returns whether nodes report this state. If they do, `*kind` is set to its event. */
bool report_event_for_state(enum sandbox_state state, enum event_kind *kind);
