/* Translates a single-stage Dockerfile into a recipe, which is the API's description of a build. */
#pragma once

#include "cli/templates/build_context.h"
#include "lib/json.h"

/*
 * Sets the recipe's `from` and `steps`, and its `start_command` and `ready_command` if the file has
 * them. Uploads the files that COPY and ADD need. `arguments` has the values of --build-arg.
 * `base`, unless it is NULL, replaces the image in FROM.
 */
int dockerfile_translate(const char *path, const struct build_context *context,
                         const json_t *arguments, const char *base, json_t *recipe,
                         struct error *err) MUST_CHECK;
/* Sets the recipe's `from` as "FROM `base`" would. An archive's path is relative to `directory`. */
int dockerfile_set_base(const char *base, const char *directory, json_t *recipe, struct error *err)
    MUST_CHECK;
