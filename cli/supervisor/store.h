/* The btrfs image that holds a node's store: making and mounting it. The keeper resizes it. */
#pragma once

#include "lib/error.h"

/* Unless the store is on btrfs already. */
int store_mount(struct error *err) MUST_CHECK;
