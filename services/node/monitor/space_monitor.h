/*
 * Keeps the space that it takes to suspend every sandbox here. When space is short, a sandbox that
 * goes on writing is held by its VMM's disk throttle: its writes wait, and do not fail. That leaves
 * its lifecycle alone.
 */
#pragma once

#include "bus/bus.h"

struct vm;

enum throttle { THROTTLE_UNKNOWN, THROTTLE_NONE, THROTTLE_SLOW, THROTTLE_BLOCK };

/* Each VM's part of this. */
struct throttle_state {
    int64_t charged;        /* the bytes of the present shortage that its writes have caused */
    bool is_over_allowance; /* it has taken more than its allowance, and waits for the shortage to
                               end */
    enum throttle wanted, applied;
    bool is_applying;
};

/* Bytes a second, for THROTTLE_SLOW: little enough that a writer is seen before it does harm. */
#define SLOW_WRITE_RATE MIB(64)

void space_monitor_loop(void *argument);
/* The handler of snapshot.durable. */
int space_monitor_handle_durable(struct bus_event *event, struct error *err);

/* Why the VM's writes are held, or NULL. */
const char *space_block_reason(const struct vm *vm);
/* Why the node can take no more sandboxes, or NULL. */
const char *space_shortage_reason(void);

/*
 * Waits until the store has grown enough for a capture. One after which the VM runs on is refused
 * with -ENOSPC if it would take what other sandboxes need.
 */
int space_prepare_capture(struct vm *vm, bool keeps_running, struct error *err) MUST_CHECK;
/* Pausing lets a held VM's pending writes through, so doing that again and again is refused. */
int space_check_pause(const struct vm *vm, struct error *err) MUST_CHECK;
