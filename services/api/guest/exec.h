/*
 * The `:exec` route, which runs a command and responds with all of its output once it has exited.
 */
#pragma once

#include "services/api/http/request.h"

int exec_run(struct request *request, struct error *err);
