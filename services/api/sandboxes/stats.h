/*
 * The routes that report a running sandbox's current use of CPU, memory and network. Calling them
 * does not count as using the sandbox.
 */
#pragma once

#include "services/api/http/request.h"

int stats_get(struct request *request, struct error *err);
/* Sends the same every second, until the sandbox stops running. */
int stats_stream(struct request *request, struct error *err);
