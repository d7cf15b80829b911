/* The console's files, which are those in console/ and xterm.js. */
#pragma once

#include "services/api/http/request.h"

int console_serve(struct request *request, struct error *err);
