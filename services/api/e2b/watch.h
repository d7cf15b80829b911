/* envd's directory watches: either streamed, or kept by the agent and polled. */
#pragma once

#include "services/api/http/request.h"

int envd_watch(struct request *request, struct error *err);
int envd_watcher_create(struct request *request, struct error *err);
int envd_watcher_collect(struct request *request, struct error *err);
int envd_watcher_remove(struct request *request, struct error *err);
