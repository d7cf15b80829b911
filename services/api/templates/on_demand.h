/* Has a node make a built-in template when a request first needs it. */
#pragma once

#include "services/api/http/request.h"

/*
 * Succeeds once the built-in template with that name exists. Refuses the request if no node can
 * make it, or if that takes longer than `Prefer: wait` allows.
 */
int built_in_template_make(struct request *request, const char *name, struct error *err) MUST_CHECK;
