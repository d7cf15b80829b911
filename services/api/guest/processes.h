/* The processes that a sandbox's agent has on record. */
#pragma once

#include "services/api/guest/agent_connection.h"

int processes_list(struct request *request, struct error *err);
int process_get(struct request *request, struct error *err);
int process_send_signal(struct request *request, struct error *err);
int process_kill(struct request *request, struct error *err);
int process_write_stdin(struct request *request, struct error *err);

typedef int process_callback(const struct process_info *info, void *context, struct error *err);

/* Shows `visit` what the agent has of one process, or of all that run if `id` is NULL. */
int processes_for_each(struct agent_connection *link, const char *id, process_callback *visit,
                       void *context, struct error *err) MUST_CHECK;
/* Consumes `data` into a process's input, at the pace at which the process reads. */
int process_send_input(struct agent_connection *link, const char *id, struct buffer *data,
                       bool close, struct error *err) MUST_CHECK;
