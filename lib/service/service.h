/*
 * The entry point of every service. Services can be killed at any time, so none has a shutdown
 * path.
 */
#pragma once

#include "lib/service/settings.h"

/* Parses the command line, starts `start` as the first fiber, and runs the event loop forever. */
_Noreturn void service_main(enum program program, const char *summary, void (*start)(void *),
                            int argc, char **argv);
