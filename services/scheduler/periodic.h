/* The scheduler's periodic tasks. They act on timers, and make up for any event that is lost. */
#pragma once

/* Starts a fiber for each task. */
void periodic_start(void);
