/* Moves a local tree into place, as if it were copied there. No link inside either is followed. */
#pragma once

#include "lib/error.h"

/*
 * Files replace those of the same name, and directories are merged. If a directory and a file have
 * the same name, this fails before it has moved anything.
 */
int tree_merge(const char *from, const char *to, struct error *err) MUST_CHECK;
