/* Translates a Dockerfile into a recipe, which is the API's description of a build. */
#pragma once

#include "cli/templates/dockerfile/stage.h"

/*
 * Fills in `recipe` with the target and the stages that it needs, and uploads the files that they
 * copy. Adds to `notes`, an owning list, what the user should know. An error names its line.
 */
int dockerfile_translate(const struct dockerfile_options *options, json_t *recipe,
                         struct list *notes, struct error *err) MUST_CHECK;
