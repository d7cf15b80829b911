/* A trust store for every JVM, wherever and whenever it is installed. */
#pragma once

#include "guest/agent/call.h"
#include "schemas/guest.h"

#define JAVA_STORE AGENT_DIRECTORY "/cacerts"

/* Writes the system's bundle, which must have the CA already, to JAVA_STORE. */
int java_install_ca(const struct trust *request, struct error *err) MUST_CHECK;
