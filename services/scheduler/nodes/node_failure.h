/* Declares a node lost when its lease has expired, and takes its sandboxes off it. */
#pragma once

#include "lib/error.h"

/* A periodic task. */
int node_failure_check(struct error *err) MUST_CHECK;
