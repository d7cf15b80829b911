/* Reads the files of --env-file. docs/guides/command-line.md describes their format. */
#pragma once

#include "lib/error.h"
#include "lib/list.h"

/* clang-format off */
#define ENV_FILE_OPTION(list) \
    {"env-file", 0, "FILE", "Read NAME=VALUE lines, which --env overrides; may be repeated", .values = &(list)}
/* clang-format on */

/*
 * Puts the files' variables, as NAME=VALUE, before those that are in `variables` already. The new
 * strings last until the program ends.
 */
int env_files_prepend(const struct list *paths, struct list *variables, struct error *err)
    MUST_CHECK;
