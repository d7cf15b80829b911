/* Serves the requests that read and write a file's content, of any size, in bounded memory. */
#pragma once

#include "guest/agent/call.h"

int serve_file_read(struct call *call, struct error *err);
int serve_file_write(struct call *call, struct error *err);
int serve_file_write_batch(struct call *call, struct error *err);
