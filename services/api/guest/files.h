/*
 * The routes that inspect, create, remove and rename files in a sandbox. transfer.h has those for
 * file contents.
 */
#pragma once

#include "services/api/http/request.h"

int files_stat(struct request *request, struct error *err);
int files_list(struct request *request, struct error *err);
int files_mkdir(struct request *request, struct error *err);
int files_remove(struct request *request, struct error *err);
int files_rename(struct request *request, struct error *err);
