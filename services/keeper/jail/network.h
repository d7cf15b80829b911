/*
 * A VM's network namespace holds a tap and nothing else. Every address there is local, so whatever
 * the guest sends ends at a socket in the namespace, or is refused at once.
 */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

/* Moves the caller into a new namespace, and returns its tap, which lasts while that is open. */
int network_create(struct error *err) MUST_CHECK;
/* Makes the tap outlast its descriptor, for that user to open by name. */
int network_persist_tap(int tap, uid_t user, struct error *err) MUST_CHECK;
/* An IPv4 socket that belongs to the namespace. */
int network_socket(int namespace, int type, int protocol, struct error *err) MUST_CHECK;
