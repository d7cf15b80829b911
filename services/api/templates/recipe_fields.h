/* Checks of the kinds of field that a recipe has. Each refuses the request, naming the field. */
#pragma once

#include "services/api/http/input.h"
#include "services/api/templates/recipe_limits.h"

#define MAX_WORD_LENGTH 4096

int recipe_check_word(const struct input *input, const char *name, enum presence presence,
                      struct error *err) MUST_CHECK;
/* Checks an array that is required, and whose first word must not be empty. */
int recipe_check_words(const struct input *input, const char *name, struct error *err) MUST_CHECK;
/* A command is a string for the shell, or an array with a program and its arguments. */
int recipe_check_command(const struct input *input, const char *name, enum presence presence,
                         struct error *err) MUST_CHECK;
int recipe_check_flag(const struct input *input, const char *name, struct error *err) MUST_CHECK;
/* Checks the hash of a build context, which must be stored. */
int recipe_check_context(const struct input *input, const char *name, struct error *err) MUST_CHECK;
/* Checks the index in the field `stage`, which must be below `stage_count`. */
int recipe_check_stage(const struct input *input, int stage_count, struct error *err) MUST_CHECK;
/* Checks that the object `name` has exactly one of the fields. */
int recipe_check_one_of(const struct input *input, const char *name, const char *const *fields,
                        struct error *err) MUST_CHECK;
