/* Chooses the VMM and the accelerator for this node's VMs. */
#pragma once

#include "schemas/codec/record.h"

/*
 * Sets node.machine and node.memory_mib. The choice depends on the settings, on the VMMs that the
 * keeper has, and on whether a guest really boots under KVM.
 */
int runtime_choose(struct error *err) MUST_CHECK;
