/* The limits that can be put on a VM's disk writes while the node is short of space. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum throttle {
    THROTTLE_UNKNOWN,
    THROTTLE_NONE,  /* only the operator's limits apply */
    THROTTLE_SLOW,  /* slow enough to detect a heavy writer before it fills the store */
    THROTTLE_BLOCK, /* writes wait until the throttle changes */
};

/* One VM's throttle, which monitor/space_monitor.c sets. */
struct throttle_state {
    int64_t charged;        /* the bytes of the current shortage that its writes have caused */
    bool is_over_allowance; /* so its writes are blocked until the shortage ends */
    enum throttle wanted, applied;
    bool is_applying;
};

/* Returns the bytes per second that a guest may write unless it is blocked, or 0 for no limit. */
int64_t throttle_write_rate(enum throttle throttle);
