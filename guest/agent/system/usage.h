/* What the guest has used of its CPUs, memory and disk over the last hour. */
#pragma once

#include "guest/agent/server.h"

void usage_start(void);
int serve_usage_query(struct call *call, struct error *err);
