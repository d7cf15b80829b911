/* Validates the steps of a recipe. */
#pragma once

#include "services/api/http/input.h"

/* Checks the field `steps` of a stage that `earlier_stages` others precede. */
int recipe_check_steps(const struct input *stage, int earlier_stages, struct error *err) MUST_CHECK;
