/* The system's roots, which OpenSSL, GnuTLS and Go read. */
#pragma once

#include "guest/agent/call.h"

/* The CA by itself. Debian's and Alpine's update-ca-certificates keep it in the bundle. */
#define CA_FILE "/usr/local/share/ca-certificates/berth.crt"
#define ROOTS_DIRECTORY "/etc/ssl/certs"
/* Has the system's roots and the CA, whatever the distribution. */
#define BUNDLE ROOTS_DIRECTORY "/ca-certificates.crt"

/* Replaces any CA that was installed before. */
int system_install_ca(const struct trust *request, struct error *err) MUST_CHECK;
