/* Winding the idle clocks: a sandbox is in use for as long as a request holds it. */
#pragma once

#include "lib/id.h"

enum sandbox_use {
    USE_ACCESS,
    USE_COMMAND, /* which is access too */
    USE_MONITOR, /* neither winds a clock nor wakes the sandbox */
};

/* All zeros holds nothing. */
struct activity {
    struct id sandbox_id;
    enum sandbox_use use;
};

/* Lets go first of what it held. */
void activity_begin(struct activity *hold, const char *sandbox_id, enum sandbox_use use);
void activity_end(struct activity *hold);
