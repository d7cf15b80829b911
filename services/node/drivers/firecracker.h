/* The driver for Firecracker. */
#pragma once

#include "services/node/vm/driver.h"

extern const struct driver firecracker_driver;
