/* Finds and lists templates: the organization's own, the built-in ones and published ones. */
#pragma once

#include "db/template_releases.h"
#include "services/api/http/request.h"

#define MAX_REFERENCE_LENGTH 384

/* The routes. */
int templates_list(struct request *request, struct error *err);
int template_get(struct request *request, struct error *err);

/*
 * Finds the release that `name`, `name:tag` or `name@sha256:…` refers to, or refuses the request. A
 * built-in template that does not exist yet is made first. A published template's name is
 * OWNER/NAME, so the release may be another organization's.
 */
int template_resolve(struct request *request, const char *reference, struct release_row **release,
                     struct error *err) MUST_CHECK;
/* The length of a reference without its tag or digest. */
size_t template_name_length(const char *reference);
