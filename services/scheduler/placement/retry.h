/* Wakes the periodic retry of unfinished operations early when room becomes free on a node. */
#pragma once

#include <stdint.h>

/* Notes that an operation has been left to wait for room. */
void placement_note_waiting(void);
/* Call this when there may be new room. It does nothing unless an operation is waiting. */
void placement_retry_now(void);
/* Waits until `deadline`, or until placement_retry_now has been called since the last wait. */
void placement_wait_for_retry(int64_t deadline);
