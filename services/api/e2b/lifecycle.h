/*
 * E2B's routes for a sandbox's lifecycle. E2B's pause is Berth's suspend, and its timeout is the
 * sandbox's term, after which the sandbox is deleted, suspended or stopped.
 */
#pragma once

#include "services/api/http/request.h"

int e2b_create(struct request *request, struct error *err);
int e2b_connect(struct request *request, struct error *err);
int e2b_kill(struct request *request, struct error *err);
int e2b_pause(struct request *request, struct error *err);
int e2b_fork(struct request *request, struct error *err);
int e2b_set_timeout(struct request *request, struct error *err);
int e2b_set_retention(struct request *request, struct error *err);
