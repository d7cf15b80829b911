/* Winding the idle clocks: a sandbox is in use for as long as a request holds it. */
#pragma once

#include "lib/id.h"

enum use {
    FOR_ACCESS,
    FOR_COMMAND,  /* which is access too */
    FOR_WATCHING, /* neither winds a clock nor wakes the sandbox */
};

/* All zeros holds nothing. */
struct hold {
    struct id sandbox_id;
    enum use use;
};

/* Lets go first of what it held. */
void hold_take(struct hold *hold, const char *sandbox_id, enum use use);
void hold_release(struct hold *hold);
