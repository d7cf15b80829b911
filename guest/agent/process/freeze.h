/*
 * Keeps the guest's programs from running across a snapshot. Each copy of the guest then starts
 * with them frozen, and they go on only once it has its own time, entropy and name.
 */
#pragma once

#include "guest/agent/server.h"

int serve_freeze(struct call *call, struct error *err);

/* These three do nothing unless programs are frozen. */
void freeze_end(void);
void freeze_restart_timeout(void);
/* A process that was started meanwhile would freeze before its exec, and the agent with it. */
void freeze_await_end(void);
