/*
 * Connections from the API to a node's services. Unless the node's address is a loopback one they
 * are TLS 1.3, in which each side proves that it has that node's key.
 */
#pragma once

#include "lib/net/stream.h"

/* What a service that has this listener reports: NODE@ADDRESS:PORT, for the caller to free. */
char *data_path_address(int listener);
/* `stream` gets the connection, with the deadline. */
int data_path_dial(const char *address, int64_t deadline, struct stream **stream, struct error *err)
    MUST_CHECK;
/* For a connection that has been accepted; within the stream's deadline. */
int data_path_accept(struct stream *stream, struct error *err) MUST_CHECK;
