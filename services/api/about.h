/* What the service says of itself. */
#pragma once

#include "services/api/http/request.h"

int about_health(struct request *request, struct error *err);
int about_readiness(struct request *request, struct error *err);
int about_llms_txt(struct request *request, struct error *err);
int about_ca_certificate(struct request *request, struct error *err);
int about_openapi(struct request *request, struct error *err);
