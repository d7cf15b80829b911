/*
 * An MCP client's scope, which the user sets with the URL's parameters `allow`, `secret`,
 * `template` and `scope`. New sandboxes get exactly that network policy. The client sees only
 * sandboxes that were created with the same scope, so it cannot use one that has more access.
 */
#pragma once

#include "lib/digest.h"
#include "services/api/http/request.h"

#define AUTO_SCOPE AUTO(scope_done)
/* The metadata key under which a sandbox stores the digest of its scope. */
#define SCOPE_KEY "mcp"

struct scope {
    json_t *create; /* the fields that the scope sets in a request to create a sandbox */
    struct digest digest;
};

/* Identifies the request's scope. The template is not part of it. */
struct digest scope_digest(const struct request *request);
int scope_read(struct request *request, struct scope *scope, struct error *err) MUST_CHECK;
void scope_done(struct scope *scope);
