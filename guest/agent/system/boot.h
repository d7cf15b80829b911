/* Boots the guest, from the initramfs to a system that can run programs. */
#pragma once

#include "lib/error.h"

/* Mounts the kernel's file systems, loads the drivers and brings up the network. */
int boot_devices(struct error *err) MUST_CHECK;
/* Makes the disk the root, grows it, and mounts the rest. The agent stays in memory. */
int boot_disk(struct error *err) MUST_CHECK;
