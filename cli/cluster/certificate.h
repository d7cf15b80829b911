/* Issues TLS certificates for a cluster's NATS and PostgreSQL, from the cluster's own CA. */
#pragma once

#include "lib/error.h"

/*
 * Writes server.crt and server.key into `destination`, for a comma-separated list of host names and
 * IPv4 addresses. The CA is kept in `directory`, and is created on first use. `ca_path` gets the
 * path of the CA's certificate, which the caller frees even if this fails.
 */
int certificate_issue(const char *directory, const char *hosts, const char *destination,
                      char **ca_path, struct error *err) MUST_CHECK;
