/* A sandbox's log in E2B's form. It has a line for each operation that has ended. */
#pragma once

#include "services/api/http/request.h"

int e2b_logs(struct request *request, struct error *err);
