/* Joining the host to a port in the guest, from inside, so that loopback ones are in reach too. */
#pragma once

#include "guest/agent/server.h"

int serve_port_connect(struct call *call, struct error *err);
