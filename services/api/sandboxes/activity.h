/*
 * Records that requests are using a sandbox, so that its idle policy does not act on it. Uses are
 * collected in memory and written to the database in the background, so no request waits for that.
 */
#pragma once

#include "lib/id.h"

enum sandbox_use {
    USE_ACCESS,  /* restarts the clock `access_idle` */
    USE_COMMAND, /* restarts both that and `command_idle` */
    USE_MONITOR, /* neither restarts a clock nor wakes the sandbox */
};

/* One request's use of a sandbox. All zeros means none. */
struct activity {
    struct id sandbox_id;
    enum sandbox_use use;
};

/* The sandbox counts as in use from now until activity_end. This first ends any earlier use. */
void activity_begin(struct activity *activity, const char *sandbox_id, enum sandbox_use use);
void activity_end(struct activity *activity);
