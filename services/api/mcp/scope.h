/*
 * What an agent may do, which whoever connects it writes in the URL: `allow`, `secret`, `template`
 * and `scope`. Its sandboxes get that network and no other, and it sees only sandboxes that were
 * made under the same terms, so it cannot borrow another's.
 */
#pragma once

#include "lib/digest.h"
#include "services/api/http/request.h"

#define AUTO_SCOPE AUTO(scope_done)
/* The key in a sandbox's metadata that holds the scope's mark. */
#define SCOPE_KEY "mcp"

struct scope {
    json_t *create; /* the start of a native request to create a sandbox */
    struct digest mark;
};

struct digest scope_digest(const struct request *request);
int scope_read(struct request *request, struct scope *scope, struct error *err) MUST_CHECK;
void scope_done(struct scope *scope);
