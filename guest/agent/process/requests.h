/* Serves the requests that start, attach to, list, signal and write to processes. */
#pragma once

#include "guest/agent/call.h"

int serve_process_start(struct call *call, struct error *err);
int serve_process_attach(struct call *call, struct error *err);
int serve_process_query(struct call *call, struct error *err);
int serve_process_signal(struct call *call, struct error *err);
int serve_process_input(struct call *call, struct error *err);
int serve_process_resize(struct call *call, struct error *err);
