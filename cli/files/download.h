/*
 * Copies files out of a sandbox. The guest chooses the names and links, so none of them may be able
 * to redirect a write outside the destination.
 */
#pragma once

#include "cli/files/remote.h"

/*
 * Copies the file or tree that `entry`, from files:stat, describes. A link is copied as a file.
 * With `contents_only`, the directory `to` keeps its own mode and time.
 */
int download_path(const struct remote *remote, const json_t *entry, const char *to,
                  bool contents_only, struct error *err) MUST_CHECK;
