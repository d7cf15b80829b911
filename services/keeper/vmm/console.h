/* The end of what a VMM and its guest's console have printed. */
#pragma once

#include "lib/buffer.h"

struct console {
    int fd; /* non-blocking */
    struct buffer tail;
    void (*on_halt)(void *owner); /* called when the guest's kernel says that it has stopped */
    void *owner;
};

/*
 * A fiber: reads until the end of the pipe or its cancellation, at a pace that no guest can raise.
 */
void console_read_loop(void *argument);
/* The last lines. */
const char *console_tail(const struct console *console);
void console_done(struct console *console);
