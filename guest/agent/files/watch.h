/* Telling the host of changes under a directory, by inotify. */
#pragma once

#include "guest/agent/server.h"

int serve_file_watch(struct call *call, struct error *err);
int serve_watch_collect(struct call *call, struct error *err);
