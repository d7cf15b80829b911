/* envd's /files route, which streams downloads and uploads. */
#pragma once

#include "services/api/http/request.h"

int envd_download(struct request *request, struct error *err);
int envd_upload(struct request *request, struct error *err);
