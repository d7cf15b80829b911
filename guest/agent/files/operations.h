/* Serves the requests that inspect, create, remove and rename files and directories. */
#pragma once

#include "guest/agent/call.h"

int serve_file_stat(struct call *call, struct error *err);
int serve_file_list(struct call *call, struct error *err);
int serve_file_mkdir(struct call *call, struct error *err);
int serve_file_remove(struct call *call, struct error *err);
int serve_file_rename(struct call *call, struct error *err);
