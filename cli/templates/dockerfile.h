/* Turning a Dockerfile of one stage into a recipe. */
#pragma once

#include "cli/templates/build_context.h"
#include "lib/json.h"

/*
 * Sets the recipe's `from`, `steps`, and perhaps `start_command` and `ready_command`, and uploads
 * what is to be copied. `arguments` are values for ARG. `base`, unless NULL, replaces FROM's.
 */
int dockerfile_translate(const char *path, const struct build_context *context,
                         const json_t *arguments, const char *base, json_t *recipe,
                         struct error *err) MUST_CHECK;
/* Sets `from` to what FROM would make of `base`. An archive's path starts at `directory`. */
int dockerfile_set_base(const char *base, const char *directory, json_t *recipe, struct error *err)
    MUST_CHECK;
