/* How E2B's clients identify a sandbox, authenticate to it, and address its ports. */
#pragma once

#include "db/e2b_token_holders.h"
#include "services/api/http/request.h"

/* The port on which E2B's clients expect envd. */
#define ENVD_PORT 49983

enum e2b_token_kind {
    E2B_ACCESS_TOKEN,  /* grants commands, files and the interpreter */
    E2B_TRAFFIC_TOKEN, /* grants the other ports */
};

struct e2b_token {
    char text[128];
};

/* The sandbox and the port that a request is addressed to. */
struct e2b_address {
    struct id sandbox_id;
    int64_t port;
    bool has_own_origin; /* the address came from the host name, not a user name or a header */
};

/*
 * Converts the sandbox in an E2B path to a native id, and sets the request's `sandbox_id`
 * parameter. E2B's ids have only letters and digits, so they are the hex digits of the UUID.
 */
int e2b_read_sandbox_id(struct request *request, struct id *sandbox_id, struct error *err)
    MUST_CHECK;

/*
 * Each API key has its own tokens for a sandbox. They are valid from e2b_grant_tokens until the key
 * is revoked.
 */
struct e2b_token e2b_token_of(enum e2b_token_kind kind, const char *sandbox_id,
                              const char *key_hash);
int e2b_grant_tokens(const struct request *request, const char *sandbox_id, struct error *err)
    MUST_CHECK;

/* Sets the request's organization, key and `sandbox_id` to those of a token's holder. */
void e2b_act_as_holder(struct request *request, const struct token_holder_row *holder);
/* If `token` is valid, does the same for its holder and sets `*accepted`. `token` may be NULL. */
int e2b_accept_token(struct request *request, enum e2b_token_kind kind, const char *sandbox_id,
                     const char *token, bool *accepted, struct error *err) MUST_CHECK;
/* Like e2b_accept_token for X-Access-Token, but refuses the request if that is not valid. */
int e2b_check_access_token(struct request *request, struct error *err) MUST_CHECK;

/* Returns whether the request is addressed to a sandbox's port in any of E2B's ways. */
bool e2b_address_read(const struct http *http, struct e2b_address *address);
/* Returns the user in `Authorization: Basic`, which the caller frees, or NULL. */
char *e2b_basic_user(const struct http *http);
/*
 * Returns the DOMAIN with which this client can reach https://PORT-ID.DOMAIN. The caller frees it.
 */
char *e2b_domain(const struct http *http);
