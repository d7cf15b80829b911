/* Creates and mounts the btrfs image that contains a node's store. The keeper resizes it later. */
#pragma once

#include "lib/error.h"

/* Mounts the store, creating its image if needed. A state directory on btrfs needs no image. */
int store_mount(struct error *err) MUST_CHECK;
