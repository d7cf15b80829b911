/* Variables in text, as a Dockerfile has them. */
#pragma once

#include "lib/json.h"

/*
 * Replaces $NAME, ${NAME}, ${NAME:-WORD} and ${NAME:+WORD} from an object of strings. \$ is a
 * dollar sign, and all else stands for itself. The caller frees the result; NULL gives NULL.
 */
char *expand_variables(const char *text, const json_t *variables);
