/* E2B's route for a sandbox's metrics, which are the usage samples that its agent keeps. */
#pragma once

#include "services/api/http/request.h"

int e2b_metrics(struct request *request, struct error *err);
