/* Mounts the file systems that an ordinary Linux system has besides its root. */
#pragma once

#include "lib/error.h"

/* Mounts /proc, /sys and /dev, which is all that the initramfs needs. */
int mounts_add_essential(struct error *err) MUST_CHECK;
/* Mounts those, and all the others, under the current root. */
int mounts_add_all(struct error *err) MUST_CHECK;
