/*
 * `berth mcp --repo`. The repository is on this machine, where the API cannot reach it, so this
 * adds to the API's answers: new sandboxes get the repository, and there is a tool to pull.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"

struct mcp_repo {
    const char *endpoint; /* the API's path for MCP, with the scope */
    char *directory;      /* the top of the working tree */
};

/* Sets `directory`, which is never freed. Fails unless `path` is in a git repository. */
int mcp_repo_open(struct mcp_repo *repo, const char *path, struct error *err) MUST_CHECK;
/* Returns whether mcp_repo_serve should answer the request. */
bool mcp_repo_handles(const json_t *request);
/* Gives the reply as a new reference. Several threads may call this at once. */
int mcp_repo_serve(const struct mcp_repo *repo, json_t *request, json_t **reply, struct error *err)
    MUST_CHECK;
