/* Where the API comes for the files in snapshots. Each connection gets a reader of its own. */
#pragma once

#include "lib/error.h"

int door_open(struct error *err) MUST_CHECK;
const char *door_address(void);
