/*
 * Guests that boot with systemd. The agent prepares the system as usual, and then hands PID 1 over.
 * systemd starts it again, as the unit in guest/recipes/modules/berth-agent.service.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "schemas/guest.h"

/* The copy of the agent that the unit runs. */
#define SYSTEMD_AGENT (AGENT_DIRECTORY "/agent")
#define SYSTEMD_AGENT_UNIT "berth-agent.service"

/* Replaces this process with systemd. Returns only if that fails. */
int systemd_exec(struct error *err) MUST_CHECK;
/* Returns whether this process is that unit, rather than PID 1. */
bool systemd_runs_agent(void);
/* Keeps the journal readable when the machine's id changes. Call it before /etc/machine-id does. */
int systemd_link_journal(const char *new_machine_id, struct error *err) MUST_CHECK;
