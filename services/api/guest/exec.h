/* Running a command to its end in one call. */
#pragma once

#include "services/api/http/request.h"

int exec_run(struct request *request, struct error *err);
