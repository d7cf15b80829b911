#include "services/api/auth/builder_token.h"

#include "common/security/build_token.h"
#include "db/builds.h"
#include "lib/alloc.h"
#include "services/api/http/route.h"

static const char *const public_routes[] = {
    "POST /sandboxes",
    "DELETE /sandboxes/{sandbox_id}",
    "POST /sandboxes/{sandbox_id}:checkpoint",
    "POST /sandboxes/{sandbox_id}:stop",
    "PUT /sandboxes/{sandbox_id}/files",
    "POST /sandboxes/{sandbox_id}/files:read",
    "GET /sandboxes/{sandbox_id}/egress",
    "GET /operations/{operation_id}",
};

static bool is_open_to_builders(const struct route *route)
{
    AUTO_FREE char *name = xasprintf("%s %s", route->method, route->pattern);

    for (size_t i = 0; i < COUNT(public_routes); i++)
        if (text_equal(name, public_routes[i]))
            return true;
    return route->access == BUILDER;
}

int builder_token_check(struct request *request, const char *token, struct error *err)
{
    const char *sandbox_id = request_parameter(request, "sandbox_id");
    AUTO_ROWS struct build_owner_row *build = NULL;
    struct id attempt_id;

    if (build_token_read(token, &attempt_id))
        TRY(db_build_get_owner(attempt_id.text, sandbox_id, &build, err));
    if (!build)
        return refuse(request, err, UNAUTHORIZED,
                      "the build token is not valid, or its attempt is over");
    if (!is_open_to_builders(request->route) || (sandbox_id && !build->owns_sandbox))
        return refuse(request, err, FORBIDDEN, "a build token is for that build's own sandboxes");
    request->org_id = id_copy(build->org_id);
    request->attempt_id = attempt_id;
    return 0;
}
