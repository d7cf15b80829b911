/* The gateway's one operation: sockets at which everything that a guest sends arrives. */
#pragma once

#include "services/keeper/operations.h"

int handle_divert(struct call *call, struct error *err);
