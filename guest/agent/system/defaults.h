/*
 * The template's default user, directory and variables, which a build saves in a file on the disk.
 */
#pragma once

#include "lib/os/users.h"
#include "schemas/codec/record.h"

/* Never returns NULL. The result is valid until the caller next waits. */
const struct defaults *defaults_get(void);
/* Like user_path, but a relative path starts in the default directory. */
char *defaults_resolve_path(const struct user *user, const char *path);
