/* The process that runs a local stack's members, and starts again any that ends or hangs. */
#pragma once

#include "lib/error.h"

/* Forks it, with its output going to the stack's log, and returns its process. SIGTERM stops it. */
pid_t supervisor_start(struct error *err) MUST_CHECK;
