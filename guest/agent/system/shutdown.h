/*
 * Reboots and powers off the guest. The agent accepts the same signals as BusyBox's init: SIGTERM
 * reboots, and SIGUSR1 and SIGUSR2 power off. Its binary also serves as the commands that send
 * them.
 */
#pragma once

#include "lib/error.h"

/* Listens for those signals, and links the commands into the guest's PATH. */
int shutdown_set_up(struct error *err) MUST_CHECK;
/* The agent's main function when it is run as `reboot`, `poweroff` or `halt`. */
int shutdown_command(int argc, char **argv);
