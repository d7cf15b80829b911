/* What the service says of itself. */
#pragma once

#include "services/api/http/request.h"

int about_health(struct request *request, struct error *err);
int about_readiness(struct request *request, struct error *err);
int about_for_models(struct request *request, struct error *err);
int about_authority(struct request *request, struct error *err);
int about_contract(struct request *request, struct error *err);
