#include "services/keeper/vmm/console.h"

#include <string.h>

#include "common/vm_end.h"
#include "lib/async/fiber.h"

#define MAX_TAIL_SIZE KIB(4)
#define READ_SIZE KIB(64)
#define READ_INTERVAL_MS 20

/* Reads what is available into the tail. Returns false at the end of the pipe. */
static bool read_some(struct console *console)
{
    static char data[READ_SIZE];
    ssize_t length = read(console->fd, data, sizeof(data));

    for (ssize_t i = length > MAX_TAIL_SIZE ? length - MAX_TAIL_SIZE : 0; i < length; i++)
        if (data[i] != '\0' && data[i] != '\r')
            buffer_append(&console->tail, &data[i], 1);
    if (console->tail.length > MAX_TAIL_SIZE)
        buffer_consume(&console->tail, console->tail.length - MAX_TAIL_SIZE);
    return length != 0;
}

static bool has_halted(const struct console *console)
{
    const struct buffer *tail = &console->tail;

    if (tail->length == 0)
        return false;

    const char *last_line = memrchr(tail->data, '\n', tail->length - 1) ?: tail->data;
    return vm_end_from_console(last_line) == VM_END_POWEROFF;
}

void console_read_loop(void *argument)
{
    struct console *console = argument;

    while (fiber_wait_fd(console->fd, POLLIN, NO_DEADLINE) == 0 && read_some(console)) {
        if (has_halted(console))
            console->on_halt(console->owner);
        fiber_sleep(READ_INTERVAL_MS);
    }
    read_some(console);
}

const char *console_tail(const struct console *console)
{
    const char *text = console->tail.data ?: "";
    const char *first_break = strchr(text, '\n');

    return console->tail.length == MAX_TAIL_SIZE && first_break ? first_break + 1 : text;
}

void console_done(struct console *console)
{
    release_fd(&console->fd);
    buffer_done(&console->tail);
}
