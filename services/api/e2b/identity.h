/* How E2B's clients name a sandbox, prove their right to it, and find its ports. */
#pragma once

#include "db/e2b_token_holders.h"
#include "services/api/http/request.h"

/* The port that E2B's clients take its in-guest daemon to be on. */
#define ENVD_PORT 49983

enum e2b_token_kind {
    E2B_ACCESS_TOKEN,  /* grants commands, files and the interpreter */
    E2B_TRAFFIC_TOKEN, /* grants the other ports */
};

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
int e2b_read_sandbox_id(struct request *request, struct id *sandbox_id, struct error *err)
    MUST_CHECK;

/* Each key has tokens of its own for a sandbox. They are valid from e2b_grant_tokens until it ends.
 */
struct e2b_token e2b_token_of(enum e2b_token_kind kind, const char *sandbox_id,
                              const char *key_hash);
int e2b_grant_tokens(const struct request *request, const char *sandbox_id, struct error *err)
    MUST_CHECK;

/* Sets the request's organization, key and `sandbox_id` to those of a token's holder. */
void e2b_act_as_holder(struct request *request, const struct token_holder_row *holder);
/* Does that and returns 1 if `token`, which may be NULL, is valid; otherwise returns 0. */
int e2b_accept_token(struct request *request, enum e2b_token_kind kind, const char *sandbox_id,
                     const char *token, struct error *err) MUST_CHECK;
/* The same for X-Access-Token, but it refuses a request that has no valid one. */
int e2b_check_access_token(struct request *request, struct error *err) MUST_CHECK;

bool e2b_address_read(const struct http *http, struct e2b_address *address);
/* The name in `Authorization: Basic`, for the caller to free; or NULL. */
char *e2b_basic_user(const struct http *http);
/* What this client should put after https://PORT-ID. to reach a port; for the caller to free. */
char *e2b_domain(const struct http *http);
