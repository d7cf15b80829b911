/* Diverts everything that a guest sends to sockets that the gateway reads. */
#pragma once

#include "lib/net/socket.h"

/*
 * Sets up the diversion in a VM's network namespace. Adds four descriptors to `fds`: a TCP
 * listener, a UDP socket, a raw socket for replies, and the BPF link. The diversion lasts while the
 * link is open.
 */
int divert_guest_traffic(int namespace, struct passed_fds *fds, struct error *err) MUST_CHECK;
