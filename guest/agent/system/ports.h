/*
 * Relays a connection from the host to a port in the guest, including ports bound only to loopback.
 */
#pragma once

#include "guest/agent/call.h"

int serve_port_connect(struct call *call, struct error *err);
