/* E2B's description of a build, as a native recipe. */
#pragma once

#include "services/api/http/input.h"

/* Fills the object `recipe`, which is yet to be checked as any other is. */
int e2b_recipe_read(const struct input *body, json_t *recipe, struct error *err) MUST_CHECK;
