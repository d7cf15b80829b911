/*
 * Expands the words of a Dockerfile: removes their quotes and escapes, and substitutes variables.
 * The builder does this when a step runs, because only then are the base's variables known.
 */
#pragma once

#include "lib/error.h"
#include "lib/json.h"

/*
 * Sets `*result` to a string that the caller frees. `variables` is an object of strings, in which
 * null declares a variable without setting it. ${NAME?} fails with -ENOENT if NAME is not even
 * declared, and any other failure is -EINVAL.
 */
int word_expand(const char *word, char escape, const json_t *variables, char **result,
                struct error *err) MUST_CHECK;
/* The same for the text of a here-document, in which quotes are ordinary characters. */
int heredoc_expand(const char *text, const json_t *variables, char **result, struct error *err)
    MUST_CHECK;
/* Returns a word that expands to `text`. The caller frees it. */
char *word_quote(const char *text, char escape);
