/* Keeps the last few lines printed by a VMM and its guest's console, to explain why it ended. */
#pragma once

#include "lib/buffer.h"

struct console {
    int fd; /* non-blocking */
    struct buffer tail;
    void (*on_halt)(void *owner); /* called when the guest's kernel says that it has stopped */
    void *owner;
};

/*
 * A fiber's entry point, given a console. Reads until the pipe closes or the fiber is canceled. The
 * read rate is limited, so a guest cannot keep the keeper busy.
 */
void console_read_loop(void *argument);
/* Returns the last lines that were printed. */
const char *console_tail(const struct console *console);
void console_done(struct console *console);
