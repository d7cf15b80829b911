/* CA bundles in settings. Such a setting is the path of a PEM file, or its content in base64. */
#pragma once

#include "lib/error.h"
#include "lib/service/settings.h"

#define SYSTEM_CA_BUNDLE "/etc/ssl/certs/ca-certificates.crt"

/* Returns whether `pem` contains certificates and no private key. */
bool ca_bundle_is_valid(const struct buffer *pem);
/* Returns a path at which this process can read the bundle, or NULL if the setting is not given. */
const char *ca_bundle_path(enum setting setting);
/* Replaces a path in the setting with the file's content, so that it works for any user or host. */
int ca_bundle_inline(enum setting setting, struct error *err) MUST_CHECK;
