/* The routes that compare the files of two snapshots, or copy files from one into a sandbox. */
#pragma once

#include "services/api/http/request.h"

int snapshot_diff(struct request *request, struct error *err);
int snapshot_restore_files(struct request *request, struct error *err);
