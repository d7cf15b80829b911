/* The routes that only berth-builder calls. They are not part of the public API. */
#pragma once

#include "services/api/http/route.h"

extern const struct route builder_routes[];
