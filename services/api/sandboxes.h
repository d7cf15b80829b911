/* Reading and deleting sandboxes. */
#pragma once

#include "services/api/request.h"

int sandboxes_list(struct request *request, struct error *err);
int sandbox_get(struct request *request, struct error *err);
int sandbox_delete(struct request *request, struct error *err);
