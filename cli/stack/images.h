/* The images in the cache that a node starts guests from. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

/* Makes what is missing, and notes in the state directory which boot image is this version's. */
int images_prepare(bool with_template, struct error *err) MUST_CHECK;
