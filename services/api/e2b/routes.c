#include "services/api/e2b/routes.h"

#define JSON_BODY MIB(2)

static int refuse_volumes(struct request *request, struct error *err)
{
    return refuse(request, err, NOT_SUPPORTED,
                  "volumes are not supported; keep files in a snapshot or a template");
}

/* clang-format off */
const struct route e2b_control_routes[] = {
    {"*",      "/volumes*", refuse_volumes, MEMBER},
    {"*",      "/volumecontent*", refuse_volumes, ANYONE},
    {0},
};
/* clang-format on */

json_t *e2b_failure(const struct request *request UNUSED, const struct refusal_row *refusal,
                    const char *message)
{
    return json_pack("{s:i,s:o}", "code", refusal->status, "message", json_text(message));
}
