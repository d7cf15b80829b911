/* Detects a VMM that hangs. */
#pragma once

/*
 * A fiber's entry point, given a VM. Pings its VMM, and has the keeper kill it if it stops
 * answering.
 */
void vmm_watchdog_loop(void *argument);
