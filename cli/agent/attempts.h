/* Gives one prompt to several copies of an agent's sandbox, and compares what they do. */
#pragma once

#include "cli/agent/workspace.h"

/*
 * Forks `parent` at the snapshot, runs the attempts side by side, pulls each, and prints a table.
 * `exit_status` is 0 if any agent exited with 0, and else the first one's status.
 */
int attempts_run(const struct workspace *workspace, const struct agent_run *parent,
                 const char *snapshot_id, const char *prompt, size_t count, int *exit_status,
                 struct error *err) MUST_CHECK;
