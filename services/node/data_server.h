/*
 * The node's end of the data path. Accepts connections from the API, checks their tickets, and
 * relays each one to the agent of its sandbox.
 */
#pragma once

#include "lib/error.h"

/* Starts listening, and sets node.data_address. */
int data_server_start(struct error *err) MUST_CHECK;
