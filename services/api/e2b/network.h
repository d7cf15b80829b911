/*
 * Translates E2B's network settings into a native policy. As on E2B, egress is open by default, and
 * an allow rule overrides a deny rule.
 */
#pragma once

#include "services/api/http/input.h"

#define AUTO_NETWORK AUTO(e2b_network_done)

struct e2b_network {
    json_t *policy;
    json_t *settings; /* E2B's own form, which is stored in `sandboxes.e2b` for display */
};

/* Reads the settings from a request to create a sandbox. */
int e2b_network_read(const struct input *body, struct e2b_network *network, struct error *err)
    MUST_CHECK;
void e2b_network_done(struct e2b_network *network);
int e2b_network_update(struct request *request, struct error *err);
