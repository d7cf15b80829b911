/* Commands: a session whose first attach starts the process, and its output as events. */
#pragma once

#include "services/api/request.h"

int command_create(struct request *request, struct error *err);
int command_events(struct request *request, struct error *err);
