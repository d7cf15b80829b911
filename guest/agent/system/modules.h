/*
 * Kernel modules. The initramfs has the few that the boot needs. All of them are on a second,
 * read-only disk, which belongs to the running kernel and is part of each snapshot of its memory.
 */
#pragma once

#include "lib/error.h"
#include "schemas/guest.h"

/* A static BusyBox on that disk. */
#define BUSYBOX (MODULES_DIRECTORY "/busybox")

/* Loads the modules that are in the initramfs. */
int modules_load_drivers(struct error *err) MUST_CHECK;
/* Mounts the second disk, from which the kernel then loads modules on demand. */
int modules_mount(struct error *err) MUST_CHECK;
/* Links the modules into /lib/modules, where the guest's own programs look for them. */
int modules_link(struct error *err) MUST_CHECK;
