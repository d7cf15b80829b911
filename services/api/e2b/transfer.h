/* envd's /files: a file's content each way, streamed. */
#pragma once

#include "services/api/http/request.h"

int envd_download(struct request *request, struct error *err);
int envd_upload(struct request *request, struct error *err);
