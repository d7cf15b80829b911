/* The nodes, for operators. */
#pragma once

#include "services/api/http/request.h"

int nodes_list(struct request *request, struct error *err);
int node_forget(struct request *request, struct error *err);
