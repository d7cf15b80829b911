/* The data path: a connection from the API that shows a ticket is joined to one to the agent. */
#pragma once

#include "lib/error.h"

/* Sets the node's data address. */
int data_server_start(struct error *err) MUST_CHECK;
