/*
 * Serves the requests that the host sends around a snapshot. `flush` writes cached data to the disk
 * before one. `refresh` gives a restored guest its own time, entropy and host name.
 */
#pragma once

#include "guest/agent/call.h"

int serve_refresh(struct call *call, struct error *err);
int serve_flush(struct call *call, struct error *err);
