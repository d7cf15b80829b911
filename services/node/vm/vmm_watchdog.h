/* Noticing a VMM that hangs. */
#pragma once

/* A fiber, given a VM: has the keeper kill its VMM once that stops answering. */
void vmm_watchdog_loop(void *argument);
