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
 * Fills in `run`, whose name the caller frees. If the sandbox exists, it is woken. If not,
 * `sandbox_id` stays empty.
 */
int workspace_find(const struct workspace *workspace, struct agent_run *run, struct error *err)
    MUST_CHECK;
/* Creates the sandbox that workspace_find has named, or else sends it the repository's changes. */
int workspace_prepare(const struct workspace *workspace, struct agent_run *run, struct error *err)
    MUST_CHECK;
/* Makes `count` named copies of the sandbox from a snapshot. The caller frees their names. */
int workspace_fork(const struct workspace *workspace, const struct agent_run *parent,
                   const char *snapshot_id, struct agent_run *copies, size_t count,
                   struct error *err) MUST_CHECK;
