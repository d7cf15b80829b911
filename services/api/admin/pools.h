/* Warm pools, for operators. */
#pragma once

#include "services/api/http/request.h"

int pools_list(struct request *request, struct error *err);
/* Makes, changes or removes the pool of one template or snapshot at one size. */
int pool_put(struct request *request, struct error *err);
