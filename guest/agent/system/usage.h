/* Samples the guest's CPU, memory and disk usage, and keeps the last hour of samples. */
#pragma once

#include "guest/agent/call.h"

void usage_start(void);
int serve_usage_query(struct call *call, struct error *err);
