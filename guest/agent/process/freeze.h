/*
 * Freezes the guest's programs before a snapshot. Every VM restored from the snapshot then starts
 * with them frozen, and thaws them only after it has its own time, entropy and host name.
 */
#pragma once

#include "guest/agent/call.h"

int serve_freeze(struct call *call, struct error *err);

/* The following functions do nothing unless the programs are frozen. */
void freeze_thaw(void);
void freeze_restart_timeout(void);
/* Call this before spawning. A new process would freeze before its exec, and block the agent. */
void freeze_wait_for_thaw(void);
