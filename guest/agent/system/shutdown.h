/*
 * Reboots and powers off the guest. The agent accepts the same signals as BusyBox's init: SIGTERM
 * reboots, and SIGUSR1 and SIGUSR2 power off. Its binary also serves as the commands that send
 * them.
 */
#pragma once

#include "lib/error.h"

/* Listens for those signals, and links the commands into the guest's PATH. */
int shutdown_set_up(struct error *err) MUST_CHECK;
/* Removes the links that an earlier boot has made, for an init that has its own commands. */
void shutdown_unlink_commands(void);
/* The agent's main function when it is run as `reboot`, `poweroff`, `halt` or `shutdown`. */
int shutdown_command(int argc, char **argv);
