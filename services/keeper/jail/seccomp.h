/* Inspects the seccomp filters that a VMM has installed on itself. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

/*
 * Finds the number of instructions in the longest filter of a child's threads, other than its main
 * thread. The result is 0 if they have none. Each thread is stopped briefly.
 */
int seccomp_filter_length(pid_t child, int *longest, struct error *err) MUST_CHECK;
