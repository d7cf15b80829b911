/* The routes that list, signal and write to the processes that a sandbox's agent has started. */
#pragma once

#include "services/api/guest/agent_connection.h"

int processes_list(struct request *request, struct error *err);
int process_get(struct request *request, struct error *err);
int process_send_signal(struct request *request, struct error *err);
int process_kill(struct request *request, struct error *err);
int process_write_stdin(struct request *request, struct error *err);

typedef int process_callback(const struct process_info *info, void *context, struct error *err);

/* Calls `callback` for the process `id`, or for every running process if `id` is NULL. */
int processes_for_each(struct agent_connection *connection, const char *id,
                       process_callback *callback, void *context, struct error *err) MUST_CHECK;
/*
 * Writes all of `data` to a process's input, as fast as it reads. `close` then closes that input.
 */
int process_send_input(struct agent_connection *connection, const char *id, struct buffer *data,
                       bool close, struct error *err) MUST_CHECK;
