/* From the initramfs to a system that programs can run on. */
#pragma once

#include "lib/error.h"

/* Loads the drivers and brings the network up. */
int boot_devices(struct error *err) MUST_CHECK;
/* Makes the disk the root, grown to its full size. The agent itself stays in memory. */
int boot_disk(struct error *err) MUST_CHECK;
