/*
 * The template's default user, directory and variables, which a build saves in a file on the disk.
 */
#pragma once

#include "schemas/codec/record.h"

/* Never returns NULL. The result is valid until the caller next waits. */
const struct defaults *defaults_get(void);
