/* Creating a sandbox. */
#pragma once

#include "services/api/request.h"

int sandbox_create(struct request *request, struct error *err);
