/*
 * The routes that close a node before it is stopped, and open it afterwards. Each call starts the
 * operations that are needed, and replies with how many are `remaining`. The client repeats the
 * call until none is.
 */
#pragma once

#include "services/api/http/request.h"

/* Stops placing sandboxes on the node, and suspends every sandbox that is on it. */
int node_close(struct request *request, struct error *err);
/* The same, but the sandboxes that were running continue on other nodes at once. */
int node_drain(struct request *request, struct error *err);
/* Lets the node take sandboxes again, and wakes those that were running when it was closed. */
int node_open(struct request *request, struct error *err);
