/* Reading and deleting sandboxes. */
#pragma once

#include "services/api/http/request.h"

int sandboxes_list(struct request *request, struct error *err);
int sandbox_get(struct request *request, struct error *err);
int sandbox_delete(struct request *request, struct error *err);

/* Refuses unless the sandbox in the path is the caller's, whatever its state. */
int sandbox_check_owner(struct request *request, struct error *err) MUST_CHECK;
