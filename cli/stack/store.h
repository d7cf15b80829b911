/* The btrfs image that holds a node's store: making, growing and mounting it. */
#pragma once

#include "lib/error.h"

/* Unless the store is on btrfs already. */
int store_mount(struct error *err) MUST_CHECK;
