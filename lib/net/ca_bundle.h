/* Root certificates. A setting gives the name of a PEM file, or that file's content in base64. */
#pragma once

#include "lib/error.h"
#include "lib/service/settings.h"

#define SYSTEM_ROOTS "/etc/ssl/certs/ca-certificates.crt"

/* Whether `pem` holds certificates, and no key. */
bool roots_are_in(const struct buffer *pem);
/* A file that this process can read from now on; NULL if the setting is not given. */
const char *roots_path(enum setting setting);
/* Puts the file's content in place of its name, so that the setting holds for any user or host. */
int roots_inline(enum setting setting, struct error *err) MUST_CHECK;
