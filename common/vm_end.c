#include "common/vm_end.h"

#include <string.h>

#include "lib/text.h"

static const char *const names[] = {
    [VM_END_CRASH] = "crash",
    [VM_END_REBOOT] = "reboot",
    [VM_END_POWEROFF] = "poweroff",
    [VM_END_HOST] = "host",
};

/* The last line that Linux prints for each kind of shutdown. */
static const struct {
    const char *text;
    enum vm_end end;
} last_lines[] = {
    {"reboot: Restarting system\n", VM_END_REBOOT},
    {"sysrq: Resetting\n", VM_END_REBOOT},
    {"reboot: Power down\n", VM_END_POWEROFF},
    {"reboot: System halted\n", VM_END_POWEROFF},
    {"reboot: Power off not available: System halted instead\n", VM_END_POWEROFF},
};

const char *vm_end_name(enum vm_end end)
{
    return names[end];
}

enum vm_end vm_end_parse(const char *name)
{
    for (size_t end = 0; end < COUNT(names); end++)
        if (text_equal(names[end], name))
            return end;
    return VM_END_CRASH;
}

/* Searches the whole text, because a VMM may print its own lines after the guest's last one. */
enum vm_end vm_end_from_console(const char *console)
{
    for (size_t i = 0; i < COUNT(last_lines); i++)
        if (strstr(console, last_lines[i].text))
            return last_lines[i].end;
    return VM_END_CRASH;
}
