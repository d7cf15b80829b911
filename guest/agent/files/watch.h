/*
 * Reports changes under a directory, using inotify. A watch either streams its changes on the
 * connection that started it, or has an id and queues them until the host collects them.
 */
#pragma once

#include "guest/agent/call.h"

int serve_file_watch(struct call *call, struct error *err);
int serve_watch_collect(struct call *call, struct error *err);
