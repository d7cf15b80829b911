/* How E2B's clients name a sandbox, prove their right to it, and find its ports. */
#pragma once

#include "services/api/request.h"

/* The port that E2B's clients take its in-guest daemon to be on. */
#define ENVD_PORT 49983

struct e2b_token {
    char text[128];
};

/* A port of a sandbox, as a request names one. */
struct e2b_address {
    struct id sandbox_id;
    int64_t port;
    bool has_own_origin; /* its host name says so, and not a user name or a header */
};

/*
 * Makes the sandbox in an E2B path the request's `sandbox_id`, as a native route has it. E2B's ids
 * are letters and digits, so a sandbox's is the digits of its UUID.
 */
int e2b_take_sandbox(struct request *request, struct id *sandbox_id, struct error *err) MUST_CHECK;

/* Grants commands, files and the interpreter. It names the sandbox and its organization. */
struct e2b_token e2b_access_token(const char *sandbox_id, const char *org_id);
/* Sets the request's organization and `sandbox_id` from X-Access-Token. */
int e2b_check_access_token(struct request *request, struct error *err) MUST_CHECK;
/* Grants the other ports. */
struct e2b_token e2b_traffic_token(const char *sandbox_id);

bool e2b_address_read(const struct http *http, struct e2b_address *address);
/* The name in `Authorization: Basic`, for the caller to free; or NULL. */
char *e2b_basic_user(const struct http *http);
/* What this client should put after https://PORT-ID. to reach a port; for the caller to free. */
char *e2b_domain(const struct http *http);
