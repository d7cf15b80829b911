/*
 * A sandbox records each pull, for the next push to read. It cannot record one that has read a copy
 * of it, so that is kept in its metadata until a push has delivered it. There every clone finds it,
 * and forks inherit it. docs/internals/repositories.md has the format.
 */
#pragma once

#include "cli/repo/repository.h"
#include "lib/json.h"

/* Returns the pulls of a repository as the scripts take them: words, each with a space before it.
 */
char *pull_log_read(const json_t *sandbox, const struct repository *repository);
int pull_log_add(const char *sandbox_id, const struct repository *repository,
                 const struct work_state *sent, const struct work_state *pulled, struct error *err)
    MUST_CHECK;
/* Removes the logs that `sandbox`, which may be NULL, shows for these repositories. */
int pull_log_remove(const json_t *sandbox, const struct list *repositories, struct error *err)
    MUST_CHECK;
