/*
 * The server that the API connects to with a signed ticket, either to read the files in a snapshot
 * or to transfer a build context. Each connection for a snapshot gets its own reader process.
 */
#pragma once

#include "lib/error.h"

/* Listens on --files-address, and serves connections in the background. */
int server_start(struct error *err) MUST_CHECK;
/* Returns the address at which the API can reach the server, once it has started. */
const char *server_address(void);
