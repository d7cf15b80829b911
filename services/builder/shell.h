/* A recipe's commands, each of which is text for /bin/sh or an array of words. */
#pragma once

#include "lib/json.h"

/* Appends the text as one word of a shell script. */
void shell_quote(struct buffer *script, const char *text);
/* A new array: the program and its arguments. */
json_t *shell_argv(const json_t *command);
/* For a person, and for the caller to free. */
char *shell_describe(const json_t *command);
