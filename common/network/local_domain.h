/* The domain that the API and `berth env` use for a stack that listens on loopback. */
#pragma once

/* Browsers, curl and some system resolvers resolve every name under it to loopback. */
#define LOCAL_DOMAIN "sbx.localhost"
