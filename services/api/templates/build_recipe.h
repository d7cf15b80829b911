/* Checking a build's recipe, which is stored as it stands. docs/reference/recipes.md describes it.
 */
#pragma once

#include "services/api/http/input.h"

#define MAX_STEPS 256
#define MAX_COMMAND_LENGTH 65536

/* Just `tags` and `resources`. */
int recipe_check_tags_and_resources(const struct input *recipe, struct error *err) MUST_CHECK;
int recipe_check(const struct input *recipe, struct error *err) MUST_CHECK;
