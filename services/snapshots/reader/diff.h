/* Compares the files of two snapshots. */
#pragma once

#include "services/snapshots/reader/path.h"

/* Handles file_diff. On failure the caller replies. */
int serve_diff(struct session *session, struct error *err);
