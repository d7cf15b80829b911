/* What a running sandbox uses. Asking does not count as using it. */
#pragma once

#include "services/api/http/request.h"

int stats_get(struct request *request, struct error *err);
int stats_stream(struct request *request, struct error *err);
