/* Validates a build's recipe, which is stored unchanged. docs/reference/recipes.md describes it. */
#pragma once

#include "services/api/http/input.h"
#include "services/api/templates/recipe_limits.h"

/* These refuse the request, naming the field at fault. */
int recipe_check(const struct input *recipe, struct error *err) MUST_CHECK;
int recipe_check_tags_and_resources(const struct input *recipe, struct error *err) MUST_CHECK;
