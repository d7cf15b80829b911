/* Finding and listing templates: the organization's own, and the built-in ones. */
#pragma once

#include "db/template_releases.h"
#include "services/api/http/request.h"

#define MAX_REFERENCE_LENGTH 384

int templates_list(struct request *request, struct error *err);
int template_get(struct request *request, struct error *err);

/* The one row of template_releases that `name`, `name:tag` or `name@sha256:…` stands for. */
int template_resolve(struct request *request, const char *reference, struct release_row **release,
                     struct error *err) MUST_CHECK;
