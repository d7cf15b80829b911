/* The limits of a recipe that E2B's builds share. */
#pragma once

#define MAX_STEPS 256
#define MAX_COMMAND_LENGTH 65536
