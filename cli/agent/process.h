/* Runs an agent's commands in its sandbox. An agent outlives the berth that started it. */
#pragma once

#include <stdbool.h>

#include "cli/agent/definition.h"
#include "lib/id.h"
#include "lib/list.h"

/* One run of an agent. */
struct agent_run {
    struct id sandbox_id;
    char *name;           /* the sandbox's */
    struct id process_id; /* set if the agent is running */
    bool has_terminal;
    char *prompt; /* of a run that is going on, or whose end the user has not seen; else NULL */
    const struct list *env; /* NAME[=VALUE] from --env, whose values may differ between runs */
    bool exited;            /* if not, we were disconnected and it is still running */
    int exit_status;
};

/* Runs the agent's setup command, if it has one. */
int agent_set_up(const struct definition *agent, const char *sandbox_id, struct error *err)
    MUST_CHECK;
/* Sets `process_id`, `has_terminal` and `prompt` if the sandbox has a run to return to. */
int agent_find_run(struct agent_run *run, struct error *err) MUST_CHECK;
/* Connects our terminal to the agent, and first starts that unless it is running. */
int agent_run_in_terminal(const struct definition *agent, struct agent_run *run, struct error *err)
    MUST_CHECK;
/*
 * Starts the agent with a prompt unless there is a run to return to, and prints its output. With
 * `labelled`, each line goes to standard error after the sandbox's name. SIGINT ends the agent, and
 * other signals only disconnect from it. Several threads may call this at once.
 */
int agent_run_with_prompt(const struct definition *agent, const char *prompt, bool labelled,
                          struct agent_run *run, struct error *err) MUST_CHECK;
