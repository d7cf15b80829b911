/* Formats a number of bytes for people. */
#pragma once

#include <stdint.h>

/* Returns text such as "1.5 GiB". The caller frees it. */
char *format_size(int64_t bytes);
