/* Translates E2B's description of a template build into a native recipe. */
#pragma once

#include "services/api/http/input.h"

/* Fills in the object `recipe`. The caller must still validate it like any native recipe. */
int e2b_recipe_read(const struct input *body, json_t *recipe, struct error *err) MUST_CHECK;
