/* What the API and `berth env` agree on about a stack on loopback. */
#pragma once

/* Names under it lead to loopback in browsers and curl, and wherever the resolver knows so. */
#define LOCAL_DOMAIN "sbx.localhost"
