/* What the host asks for around a snapshot. */
#pragma once

#include "guest/agent/server.h"

int serve_refresh(struct call *call, struct error *err);
int serve_flush(struct call *call, struct error *err);
