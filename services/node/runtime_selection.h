/* Deciding what this node's VMs run on. */
#pragma once

#include "schemas/codec/record.h"

/* Sets the node's machine and memory from the settings, the keeper's builds, and whether KVM really
 * works. */
int runtime_choose(const struct keeper_description *keeper, struct error *err) MUST_CHECK;
