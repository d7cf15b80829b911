/* Starts berth-lazyfs for a VM whose snapshot is still being downloaded. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/error.h"
#include "schemas/codec/record.h"

bool file_server_is_possible(void);
/*
 * Sets `*pid` to the server, which is a child that runs as the node's user, and `*mount_fd` to its
 * file system, which is not attached anywhere yet. The server exits when that is no longer used.
 */
int file_server_start(const struct keeper_launch *request, pid_t *pid, int *mount_fd,
                      struct error *err) MUST_CHECK;
