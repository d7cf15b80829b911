/* The processes that a sandbox's agent has on record. */
#pragma once

#include "services/api/request.h"

int processes_list(struct request *request, struct error *err);
int process_get(struct request *request, struct error *err);
int process_send_signal(struct request *request, struct error *err);
int process_kill(struct request *request, struct error *err);
int process_write_stdin(struct request *request, struct error *err);
