/* Noticing which guests are computing, for the idle clocks, and which have fallen silent. */
#pragma once

/* A fiber: keeps `busy` up to date in the VM of every running sandbox. */
void activity_monitor_loop(void *argument);
