/* The node's heartbeat, which carries its capacity and inventory. */
#pragma once

_Noreturn void node_report_loop(void);
/* Brings the next one forward. */
void report_timer_advance(void);
