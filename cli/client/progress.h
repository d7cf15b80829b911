/* Shows a line of progress on standard error, if that is a terminal and the work takes a while. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/cleanup.h"

/*
 * Shows `label`, unless it is NULL, until the end of the enclosing block. The outermost one wins,
 * and only the main thread's count. Meanwhile the program may print to stderr, but not to stdout.
 */
#define SHOW_PROGRESS(label) AUTO(progress_end) bool shows_progress_ = progress_begin(label)

/* The same for work that prints: only if standard output is a file, and not a screen or a pager. */
#define SHOW_PROGRESS_OF_OUTPUT(label) SHOW_PROGRESS(stdout_is_file() ? (label) : NULL)

/* For work that does not end with a block. progress_end clears `*began`, so it may be repeated. */
bool progress_begin(const char *label);
void progress_end(bool *began);
bool stdout_is_file(void);
/* Adds to the number of bytes that the line shows. Any thread may call it. */
void progress_add_bytes(int64_t count);
