/* Object storage in a local or shared directory. A key is a path under that directory. */
#pragma once

#include "services/snapshots/objects/backend.h"

extern const struct object_backend directory_backend;
