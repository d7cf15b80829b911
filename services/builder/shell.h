/*
 * Helpers for a recipe's commands. A command is either a string for /bin/sh or an array of words.
 */
#pragma once

#include "lib/json.h"

/* Appends `text` to a shell script, quoted as one word. */
void shell_quote(struct buffer *script, const char *text);
/* Returns a new array of the program and its arguments. */
json_t *shell_argv(const json_t *command);
/* Returns the command as text for the build's log. The caller frees it. */
char *shell_describe(const json_t *command);
