/* The system's roots, which OpenSSL, GnuTLS and Go read. */
#pragma once

#include "guest/agent/call.h"

/* Debian's and Alpine's update-ca-certificates keep what is in this directory in the bundle. */
#define CA_DIRECTORY "/usr/local/share/ca-certificates"
#define CA_FILE CA_DIRECTORY "/berth.crt"
/* Has the system's roots and the CA, whatever the distribution. */
#define BUNDLE "/etc/ssl/certs/ca-certificates.crt"

/* Replaces any CA that was installed before. */
int system_install_ca(const struct trust *request, struct error *err) MUST_CHECK;
