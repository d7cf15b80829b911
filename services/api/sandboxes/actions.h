/* The routes that move a sandbox through its lifecycle. Each commits an operation. */
#pragma once

#include "services/api/http/request.h"

#define MAX_COPIES 100

/* For an action with no arguments, which the route's pattern ends in. */
int action_without_arguments(struct request *request, struct error *err);
int action_checkpoint(struct request *request, struct error *err);
int action_rollback(struct request *request, struct error *err);
int action_fork(struct request *request, struct error *err);
int action_enable_snapshots(struct request *request, struct error *err);
int action_disable_snapshots(struct request *request, struct error *err);
int action_update(struct request *request, struct error *err);
