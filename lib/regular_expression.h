#pragma once

#include <stdbool.h>

/* Returns whether a POSIX extended regular expression, which must be valid, matches the text. */
bool text_matches(const char *text, const char *expression);
