/* The requests that look at the files of one snapshot. */
#pragma once

#include "schemas/codec/frame.h"
#include "services/snapshots/reader/path.h"

int browse_stat(struct visit *visit, struct error *err);
int browse_list(struct visit *visit, struct error *err);
int browse_read(struct visit *visit, struct error *err);
int browse_export(struct visit *visit, struct error *err);
