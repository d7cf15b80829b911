/*
 * Creates a VM's network namespace, which has a tap and no route out. Every address in it is local,
 * so whatever the guest sends either reaches a socket in the namespace or is refused at once.
 */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

/*
 * Moves the caller into a new network namespace, and opens its tap. The tap exists while that
 * descriptor is open.
 */
int network_create(int *tap_fd, struct error *err) MUST_CHECK;
/* Makes the tap persist after its descriptor is closed, so that `user` can open it by name. */
int network_persist_tap(int tap, uid_t user, struct error *err) MUST_CHECK;
/* Creates an IPv4 socket in the namespace. */
int network_socket(int namespace, int type, int protocol, int *fd, struct error *err) MUST_CHECK;
