/* Expands variables in a recipe's text. For a Dockerfile's, see dockerfile_words.h. */
#pragma once

#include "lib/json.h"

/*
 * Replaces $NAME, ${NAME}, ${NAME:-WORD} and ${NAME:+WORD} with values from an object of strings.
 * Without the colon, an empty variable counts as set. \$ gives a dollar sign, and everything else
 * is copied. The caller frees the result. Returns NULL if `text` is NULL.
 */
char *expand_variables(const char *text, const json_t *variables);
