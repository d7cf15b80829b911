/*
 * SPACE's operation events: that an operation was created, claimed, and ended. They are read from
 * its record, and so none is ever lost.
 */
#pragma once

#include "services/api/http/request.h"

int milestones_of_operation(struct request *request, struct error *err);
int milestones_of_sandbox(struct request *request, struct error *err);
