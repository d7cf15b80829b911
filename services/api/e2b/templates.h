/* E2B's routes for template builds and tags. A template's id is its name. */
#pragma once

#include "services/api/http/route.h"

extern const struct route e2b_template_routes[];
