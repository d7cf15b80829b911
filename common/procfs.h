/* Parses numbers from a guest's /proc files, which are untrusted. A missing number reads as 0. */
#pragma once

#include <stdint.h>

/*
 * Returns the number in a column after `key`, counting from 0. A negative or huge one reads as 0.
 */
int64_t procfs_number(const char *text, const char *key, int column);
/* Returns the CPU time in /proc/stat that was neither idle nor stolen. */
int64_t procfs_cpu_us(const char *stat);
