/* Answers the shells' completion scripts, from the commands' own options and synopses. */
#pragma once

#include "cli/dispatch.h"

/*
 * Prints a line for each way to finish the last of `words`, which are the arguments typed so far,
 * and returns an exit status. If it prints nothing, the shell completes a file's name.
 */
int complete_words(const struct command *root, const char *const *words);
