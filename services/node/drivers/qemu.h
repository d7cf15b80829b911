/* The driver for QEMU's microvm machine, under KVM or emulated. */
#pragma once

#include "services/node/vm/driver.h"

extern const struct driver qemu_driver;
