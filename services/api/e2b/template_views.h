/* E2B's routes that describe templates and their builds. */
#pragma once

#include "services/api/http/request.h"

/* The first is not paged, and the second is. */
int e2b_templates_list_all(struct request *request, struct error *err);
int e2b_templates_list(struct request *request, struct error *err);
int e2b_template_get(struct request *request, struct error *err);
/* Sets whether a template is public. Only a built-in one can be. */
int e2b_template_update(struct request *request, struct error *err);
int e2b_template_list_builds(struct request *request, struct error *err);
