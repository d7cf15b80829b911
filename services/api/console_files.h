/* Serves the web console: the files of console/ and xterm.js, which are embedded in the program. */
#pragma once

#include "services/api/http/request.h"

int console_serve(struct request *request, struct error *err);
