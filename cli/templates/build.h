/* `berth template build`, as a command of commands.h. */
#pragma once

#include "lib/error.h"

int command_template_build(int argc, char **argv, struct error *err);
