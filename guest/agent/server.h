/* Accepts the host's connections, and dispatches each request to its handler. */
#pragma once

#include "lib/error.h"

/* Listens on AGENT_PORT, and serves connections in the background. */
int server_start(struct error *err) MUST_CHECK;
