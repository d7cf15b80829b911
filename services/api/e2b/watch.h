/* Watching a directory through envd: as a stream, or by polling a watch that the agent keeps. */
#pragma once

#include "services/api/http/request.h"

int envd_watch(struct request *request, struct error *err);
int envd_watcher_create(struct request *request, struct error *err);
int envd_watcher_collect(struct request *request, struct error *err);
int envd_watcher_remove(struct request *request, struct error *err);
