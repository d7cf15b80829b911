/* The environment variables that a command starts with. */
#pragma once

#include "guest/agent/system/user.h"
#include "lib/list.h"

/*
 * Adds "NAME=value" entries to an owning list. From the lowest precedence to the highest, they are
 * those of a login, of /etc/environment, of the template and of the request.
 */
void environment_build(const struct process_start *request, const struct user *user,
                       const char *cwd, struct list *environment);
