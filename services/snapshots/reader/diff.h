/* Comparing the files of two snapshots. */
#pragma once

#include "services/snapshots/reader/path.h"

/* Serves `file_diff`. */
int diff_serve(struct visit *visit, struct error *err);
