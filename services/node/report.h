/* The node's heartbeat, which carries its capacity and inventory. */
#pragma once

#include <stdint.h>

_Noreturn void report_for_ever(void);
/* Brings the next one forward. */
void report_soon(void);
/* What this node may hand out. */
int64_t report_memory_mib(void);
