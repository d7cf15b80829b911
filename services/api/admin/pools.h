/* The routes by which operators list and configure warm pools. */
#pragma once

#include "services/api/http/request.h"

int pools_list(struct request *request, struct error *err);
/* Creates, resizes or removes the pool for one template or snapshot at one VM size. */
int pool_put(struct request *request, struct error *err);
