/* The routes that describe the service itself: its health, its documentation and its CA. */
#pragma once

#include "services/api/http/request.h"

/* Succeeds whenever the process is running. */
int about_health(struct request *request, struct error *err);
/* Succeeds if the database and the bus are reachable. */
int about_readiness(struct request *request, struct error *err);
/* Replies with the API's reference page, as text for language models. */
int about_llms_txt(struct request *request, struct error *err);
int about_ca_certificate(struct request *request, struct error *err);
int about_openapi(struct request *request, struct error *err);
