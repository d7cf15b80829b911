/* The template's user, directory and variables, which a build leaves in a file on the disk. */
#pragma once

#include "schemas/codec/record.h"

/* Never NULL, and good until the caller next waits. */
const struct defaults *defaults_get(void);
