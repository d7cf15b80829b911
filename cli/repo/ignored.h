/*
 * Finds the user's ignored files that a sandbox's work would replace. Git overwrites them without
 * a word, and --no-overwrite-ignore stops only a merge that is a fast-forward.
 */
#pragma once

#include "cli/repo/quarantine.h"

/* Adds their paths, from the outermost repository, to an owning list. `own_head` is the user's
 * HEAD. */
int ignored_find_replaced(const struct repository *repository, struct oid own_head,
                          const struct quarantine *received, struct list *paths, struct error *err)
    MUST_CHECK;
