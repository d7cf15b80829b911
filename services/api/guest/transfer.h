/* The routes that move a file's content. */
#pragma once

#include "services/api/guest/agent_connection.h"

int files_download(struct request *request, struct error *err);
int files_upload(struct request *request, struct error *err);
int files_read(struct request *request, struct error *err);
int files_write(struct request *request, struct error *err);
int files_write_batch(struct request *request, struct error *err);

/*
 * Answers the link's request with the file. A failure in the middle cuts the connection, so that no
 * client takes a part for the whole.
 */
int transfer_send_file(struct agent_connection *link, const struct file_read *read,
                       struct error *err) MUST_CHECK;
/* Reads a part of a given `length` into an empty buffer. */
int transfer_read(struct agent_connection *link, const struct file_read *read, struct buffer *data,
                  struct error *err) MUST_CHECK;
/* Writing a file in parts, which asking `done` ends. */
int transfer_begin_write(struct agent_connection *link, const struct file_write *write,
                         struct error *err) MUST_CHECK;
int transfer_write(struct agent_connection *link, struct bytes data, struct error *err) MUST_CHECK;
