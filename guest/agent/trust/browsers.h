/* Browsers, which have roots of their own. */
#pragma once

#include "guest/agent/call.h"
#include "schemas/guest.h"

/* Every Firefox reads this file if it exists, and otherwise the one in its own directory. */
#define FIREFOX_POLICIES "/etc/firefox/policies/policies.json"
#define FIREFOX_OWN_POLICIES \
    "/usr/lib/firefox-esr/distribution/policies.json", \
        "/usr/lib/firefox/distribution/policies.json", \
        "/usr/lib64/firefox/distribution/policies.json", "/opt/firefox/distribution/policies.json"
/* Playwright's Firefox reads only the file that a variable names. */
#define PLAYWRIGHT_POLICIES AGENT_DIRECTORY "/firefox-policies.json"

/*
 * Adds the module in guest/pkcs11 to each user's NSS database. Everything that is based on Chromium
 * reads that when it starts, even the headless shell, which has no policies.
 */
int nss_install_ca(const struct trust *request, struct error *err) MUST_CHECK;
/* Adds a policy, which reaches a Chromium that is already running or has another $HOME. */
int chromium_install_ca(const struct trust *request, struct error *err) MUST_CHECK;
int firefox_install_ca(const struct trust *request, struct error *err) MUST_CHECK;
