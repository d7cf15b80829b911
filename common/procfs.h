/* Figures from the text of a guest's /proc, which may say anything. Each is 0 if it is missing. */
#pragma once

#include <stdint.h>

/* The number in a column, counted from 0, of those that follow `key`. Never negative or huge. */
int64_t procfs_number(const char *text, const char *key, int column);
/* From /proc/stat: CPU time that was neither idle nor stolen. */
int64_t procfs_cpu_us(const char *stat);
