/* E2B's network settings, as a native policy. Egress is open by default, and allow beats deny. */
#pragma once

#include "services/api/http/input.h"

#define AUTO_NETWORK AUTO(e2b_network_done)

struct e2b_network {
    json_t *policy;
    json_t *settings; /* for `sandboxes.e2b`: as they were asked for, and as they are shown */
};

/* From a request to create a sandbox. */
int e2b_network_read(const struct input *body, struct e2b_network *network, struct error *err)
    MUST_CHECK;
void e2b_network_done(struct e2b_network *network);
int e2b_network_update(struct request *request, struct error *err);
