/* One line on standard error for each call. Never pass a secret or an environment value. */
#pragma once

#include "lib/cleanup.h"

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warning(...) log_line("warning", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)
/* For a program that cannot start. Nothing that is running dies of its input. */
#define die(...) (log_line("fatal", __VA_ARGS__), exit(EXIT_FAILURE))

void log_line(const char *level, const char *format, ...) PRINTF(2, 3);
