/* Decides when the node next publishes its report, so that any module can ask for an early one. */
#pragma once

#include <stddef.h>

/* Call this after publishing a report of that many sandboxes. Waits until the next is due. */
void report_timer_wait(size_t sandbox_count);
/* Makes the next report due as soon as the rate limit allows. */
void report_timer_advance(void);
