/* The routes that compare snapshots, or bring files back from one. */
#pragma once

#include "services/api/http/request.h"

int snapshot_diff(struct request *request, struct error *err);
int snapshot_restore_files(struct request *request, struct error *err);
