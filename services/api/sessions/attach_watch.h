/* Streams the file changes of a file-watch session. */
#pragma once

#include "services/api/sessions/attachment.h"

/* Runs until it fails or is canceled. */
int attach_file_watch(struct attachment *attachment, struct error *err) MUST_CHECK;
