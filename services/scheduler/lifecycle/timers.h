/* The operations that Berth begins by the clock. Each of these is a chore. */
#pragma once

#include "lib/error.h"

/* Idle stages, and the end of a lifetime. */
int clocks_check_idleness(struct error *err);
int clocks_roll_checkpoints(struct error *err);
