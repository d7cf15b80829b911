/* Looking at the system-call filters that a VMM has put on itself. */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

/*
 * Returns how many instructions the longest filter has, among all threads of a child but its first;
 * 0 if they have none. Each thread is stopped for a moment.
 */
int seccomp_filter_length(pid_t child, struct error *err) MUST_CHECK;
