/* The routes that list and read sandboxes. */
#pragma once

#include "services/api/http/request.h"

int sandboxes_list(struct request *request, struct error *err);
int sandbox_get(struct request *request, struct error *err);

/* Refuses the request unless the sandbox in its path is the caller's, and has not been deleted. */
int sandbox_check_owner(struct request *request, struct error *err) MUST_CHECK;
