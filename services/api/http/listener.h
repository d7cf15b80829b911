/*
 * Listens on the API's port, which serves both HTTP and HTTPS.
 *
 * Without --tls-cert, HTTPS works only for loopback names, with a CA that is constrained to those
 * names. With --tls-cert, plain HTTP is accepted only from this host.
 */
#pragma once

#include "lib/error.h"

/* Starts accepting connections, and passes each to the HTTP server. */
int listener_start(struct error *err) MUST_CHECK;
