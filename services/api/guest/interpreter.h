/* What the API knows of the code interpreter, an HTTP server in the guests that have one. */
#pragma once

#include "services/api/guest/location.h"

#define INTERPRETER_PORT 49999
/* A sandbox's environment is not kept in its guest, so each request carries it. */
#define INTERPRETER_ENVIRONMENT_HEADER "x-berth-environment"

/* That header's value, as a new reference. */
json_t *interpreter_environment(const struct target *target);
