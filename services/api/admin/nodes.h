/* The routes by which operators list and remove nodes. */
#pragma once

#include "services/api/http/request.h"

int nodes_list(struct request *request, struct error *err);
/* Removes a node that has stopped and has no sandboxes. */
int node_delete(struct request *request, struct error *err);
