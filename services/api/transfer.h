/* The routes that move a file's content. */
#pragma once

#include "services/api/request.h"

int files_download(struct request *request, struct error *err);
int files_upload(struct request *request, struct error *err);
int files_read(struct request *request, struct error *err);
int files_write(struct request *request, struct error *err);
int files_write_batch(struct request *request, struct error *err);
