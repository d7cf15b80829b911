/*
 * The data path: connections from the API to a node's services. Except on loopback they use TLS 1.3
 * with that node's key as a pre-shared key, which authenticates both sides.
 */
#pragma once

#include "lib/net/stream.h"

/* Returns NODE@ADDRESS:PORT, which a service reports for this listener. The caller frees it. */
char *data_path_address(int listener);
/* Connects to such an address. `*stream` keeps the deadline. Release it even after a failure. */
int data_path_dial(const char *address, int64_t deadline, struct stream **stream, struct error *err)
    MUST_CHECK;
/* Performs the server's handshake on an accepted connection, within the stream's deadline. */
int data_path_accept(struct stream *stream, struct error *err) MUST_CHECK;
