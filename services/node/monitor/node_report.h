/* The node's heartbeat, which carries its capacity and inventory. */
#pragma once

_Noreturn void report_for_ever(void);
/* Brings the next one forward. */
void report_soon(void);
