/* Root certificates. A setting gives the name of a PEM file, or that file's content in base64. */
#pragma once

#include "lib/error.h"
#include "lib/service/settings.h"

#define SYSTEM_CA_BUNDLE "/etc/ssl/certs/ca-certificates.crt"

/* Whether `pem` holds certificates, and no key. */
bool ca_bundle_is_valid(const struct buffer *pem);
/* A file that this process can read from now on; NULL if the setting is not given. */
const char *ca_bundle_path(enum setting setting);
/* Puts the file's content in place of its name, so that the setting holds for any user or host. */
int ca_bundle_inline(enum setting setting, struct error *err) MUST_CHECK;
