/*
 * Closing a node before it is stopped, and opening it after. These routes start operations, say how
 * many sandboxes are `remaining`, and are called again until none is.
 */
#pragma once

#include "services/api/http/request.h"

/* Places nothing more on it, and suspends every sandbox that it holds. */
int node_close(struct request *request, struct error *err);
/* The same, but those that were running go on at once on other nodes. */
int node_drain(struct request *request, struct error *err);
/* Wakes those that were running when it was closed. */
int node_open(struct request *request, struct error *err);
