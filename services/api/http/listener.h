/*
 * The API's one port, which takes both HTTP and HTTPS. With no certificate of the operator's, HTTPS
 * is for loopback names, under an authority that can vouch for no others. With one, HTTP is for
 * this host only.
 */
#pragma once

#include "lib/error.h"

/* Accepts from now on, and hands each connection to the HTTP server. */
int listener_start(struct error *err) MUST_CHECK;
