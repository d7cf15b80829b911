/*
 * The routes that read and write file contents, and the transfers that they share with E2B and MCP.
 */
#pragma once

#include "services/api/guest/agent_connection.h"

int files_download(struct request *request, struct error *err);
int files_upload(struct request *request, struct error *err);
int files_read(struct request *request, struct error *err);
int files_write(struct request *request, struct error *err);
int files_write_batch(struct request *request, struct error *err);

/* Connects to the sandbox that the request's path names, or to the snapshot if it names that. */
int files_connect(struct agent_connection *connection, struct request *request, struct error *err)
    MUST_CHECK;
/*
 * Sends the file as the response to the connection's request. A failure part-way closes the
 * client's connection, so that the client cannot mistake a partial file for a complete one.
 */
int transfer_send_file(struct agent_connection *connection, const struct file_read *read,
                       struct error *err) MUST_CHECK;
/* Reads up to `read->length` bytes into `data`, which must be empty. */
int transfer_read(struct agent_connection *connection, const struct file_read *read,
                  struct buffer *data, struct error *err) MUST_CHECK;
/* These write a file in parts. To finish it, send `done` with agent_connection_call. */
int transfer_begin_write(struct agent_connection *connection, const struct file_write *write,
                         struct error *err) MUST_CHECK;
int transfer_write(struct agent_connection *connection, struct bytes data, struct error *err)
    MUST_CHECK;
