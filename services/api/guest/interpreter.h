/* How the API reaches the code interpreter, an HTTP server inside the guests that have one. */
#pragma once

#include "services/api/guest/location.h"

#define INTERPRETER_PORT 49999
/* The guest does not store the sandbox's environment, so each request carries it in a header. */
#define INTERPRETER_ENVIRONMENT_HEADER "x-berth-environment"

/* Returns that header's value, as a new reference. */
json_t *interpreter_environment(const struct target *target);
