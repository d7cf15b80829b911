/* Built-in templates are made on a node's host when they are first asked for. */
#pragma once

#include "services/api/http/request.h"

/*
 * For a reference that names no release. If it is of a built-in template, has that made, and
 * returns 1 once it is there; a request that will not wait so long is refused. Otherwise returns 0.
 */
int built_in_template_make(struct request *request, const char *reference, struct error *err)
    MUST_CHECK;
