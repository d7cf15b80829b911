/* The routes that look at or rearrange a sandbox's files. */
#pragma once

#include "services/api/http/request.h"

int files_stat(struct request *request, struct error *err);
int files_list(struct request *request, struct error *err);
int files_mkdir(struct request *request, struct error *err);
int files_remove(struct request *request, struct error *err);
int files_rename(struct request *request, struct error *err);
