/* Streams the output of a process or terminal session. The first attach starts the process. */
#pragma once

#include "services/api/sessions/attachment.h"

/* Returns when the process has exited. A session can have only one WebSocket at a time. */
int attach_process(struct attachment *attachment, struct error *err) MUST_CHECK;
/* The route that streams the same frames with an API key, and leaves the process's session alone.
 */
int process_read_output(struct request *request, struct error *err);
