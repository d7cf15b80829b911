/* Deciding what this node's VMs run on. */
#pragma once

#include "lib/error.h"

/* Sets the node's machine from the settings, the keeper's builds, and whether KVM really works. */
int runtime_choose(const char *const *builds, struct error *err) MUST_CHECK;
