/* The routes that compare snapshots, or bring files back from one. */
#pragma once

#include "services/api/http/request.h"

int past_diff(struct request *request, struct error *err);
int past_restore(struct request *request, struct error *err);
