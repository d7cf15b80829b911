/*
 * Detects which guests are using the CPU, for the scheduler's idle timers, and which do not
 * respond.
 */
#pragma once

/* A fiber's entry point. Keeps `busy` up to date in the VM of every running sandbox. */
void activity_monitor_loop(void *argument);
