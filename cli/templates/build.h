/* `berth template build`, as a command of commands.h. */
#pragma once

#include "lib/error.h"

int template_build(int argc, char **argv, struct error *err);
