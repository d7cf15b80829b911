/* Stopping a local stack. */
#pragma once

#include "lib/error.h"

/* Returns once every process, VM and mount of it is gone. One that is not running is fine. */
int stack_stop(struct error *err) MUST_CHECK;
