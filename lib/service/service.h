/* How every service starts. Each may be killed at any moment, so none has a way of stopping. */
#pragma once

#include "lib/service/settings.h"

/* Reads the command line, runs `start` as the first fiber, and then the loop for good. */
_Noreturn void service_main(enum program program, const char *summary, void (*start)(void *),
                            int argc, char **argv);
