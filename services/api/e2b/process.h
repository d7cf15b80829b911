/* envd's service process.Process, which starts, lists and controls processes. */
#pragma once

#include "services/api/http/request.h"

int envd_process_start(struct request *request, struct error *err);
int envd_process_connect(struct request *request, struct error *err);
int envd_process_list(struct request *request, struct error *err);
int envd_process_send_input(struct request *request, struct error *err);
int envd_process_stream_input(struct request *request, struct error *err);
int envd_process_close_stdin(struct request *request, struct error *err);
int envd_process_send_signal(struct request *request, struct error *err);
int envd_process_update(struct request *request, struct error *err);
