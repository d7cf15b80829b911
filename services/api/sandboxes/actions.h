/*
 * The routes that ask for a change to a sandbox, such as POST /sandboxes/{sandbox_id}:suspend. Each
 * checks its arguments and submits an operation (operations.h), which the scheduler then runs.
 */
#pragma once

#include "services/api/http/request.h"

/* How many sandboxes one fork may create. */
#define MAX_COPIES 100

int action_pause(struct request *request, struct error *err);
int action_suspend(struct request *request, struct error *err);
int action_wake(struct request *request, struct error *err);
int action_resume(struct request *request, struct error *err);
int action_restore(struct request *request, struct error *err);
int action_stop(struct request *request, struct error *err);
int action_start(struct request *request, struct error *err);
int action_kill(struct request *request, struct error *err);
int action_delete(struct request *request, struct error *err);
int action_checkpoint(struct request *request, struct error *err);
int action_rollback(struct request *request, struct error *err);
int action_fork(struct request *request, struct error *err);
int action_enable_snapshots(struct request *request, struct error *err);
int action_disable_snapshots(struct request *request, struct error *err);
int action_allow(struct request *request, struct error *err);
int action_deny(struct request *request, struct error *err);
int action_update(struct request *request, struct error *err);
