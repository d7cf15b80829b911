/* Summarizes what a sandbox has recently been denied, and what would allow it. */
#pragma once

#include "services/api/http/request.h"

/* The route GET /sandboxes/{sandbox_id}/denials. */
int denials_list(struct request *request, struct error *err);
