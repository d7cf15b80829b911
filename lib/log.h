/*
 * Logging. Each call writes one line to standard error. Never log a secret or an environment value.
 */
#pragma once

#include "lib/cleanup.h"

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warning(...) log_line("warning", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)
/* Logs and exits. Use it when a program cannot start, never for bad input to a running one. */
#define die(...) (log_line("fatal", __VA_ARGS__), exit(EXIT_FAILURE))

void log_line(const char *level, const char *format, ...) PRINTF(2, 3);
