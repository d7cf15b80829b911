/*
 * A sandbox records each pull, for the next push to read. It cannot record one that has read a copy
 * of it, so that is kept in the user's git directory until a push has delivered it.
 */
#pragma once

#include "cli/repo/repository.h"

/* Adds a pull if it read a copy, or if it must come after one that did. */
int pull_log_add(const struct repository *repository, const char *sandbox_id, bool read_copy,
                 const struct work_state *sent, const struct work_state *pulled, struct error *err)
    MUST_CHECK;
/* Gives lines for the sandbox's .pulled file, each of which starts with an object's id. */
int pull_log_read(const struct repository *repository, const char *sandbox_id, struct buffer *lines,
                  struct error *err) MUST_CHECK;
int pull_log_remove(const struct repository *repository, const char *sandbox_id, struct error *err)
    MUST_CHECK;
