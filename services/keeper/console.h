/* The end of what a VMM and its guest's console have printed. */
#pragma once

#include "lib/buffer.h"

struct console {
    int fd; /* non-blocking */
    struct buffer tail;
};

/*
 * A fiber: reads until the end of the pipe or its cancellation, at a pace that no guest can raise.
 */
void console_follow(void *argument);
/* The last lines. */
const char *console_tail(const struct console *console);
void console_done(struct console *console);
