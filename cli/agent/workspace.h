/* The sandbox in which an agent works on a repository. It is found again by its metadata. */
#pragma once

#include "cli/agent/process.h"
#include "cli/client/sandbox.h"
#include "cli/repo/repository.h"

struct workspace {
    const struct definition *agent;
    const struct repository *repository;
    const struct create_options *create; /* as the user gave them */
    bool reinstall;
};

/*
 * Finds the sandbox and has it running, or else creates it. Fills in `run`, whose name the caller
 * frees. Unless the agent is running there, the sandbox also gets the repository's changes.
 */
int workspace_open(const struct workspace *workspace, struct agent_run *run, struct error *err)
    MUST_CHECK;
/* Makes `count` named copies of the sandbox from a snapshot. The caller frees their names. */
int workspace_fork(const struct workspace *workspace, const struct agent_run *parent,
                   const char *snapshot_id, struct agent_run *copies, size_t count,
                   struct error *err) MUST_CHECK;
