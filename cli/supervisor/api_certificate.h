/* Keeps copies of --tls-cert and --tls-key for the API, whose user may not read the originals. */
#pragma once

#include "lib/error.h"

/* Makes the copies, or removes old ones, and points the two settings at them. */
int api_certificate_copy(struct error *err) MUST_CHECK;
/* Copies an original again if it has changed. The API notices that by itself. */
void api_certificate_refresh(void);
