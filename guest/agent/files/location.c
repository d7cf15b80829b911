#include "guest/agent/files/location.h"

#include <string.h>

#include "guest/agent/system/defaults.h"

int location_resolve(struct call *call, const struct place *place, struct location *location,
                     struct error *err)
{
    TRY(user_find(call, place->user, &location->user, err));
    location->user.has_root_rights = place->as_root;
    location->path = place->from_workdir ? defaults_resolve_path(&location->user, place->path)
                                         : user_path(&location->user, place->path);
    for (size_t length = strlen(location->path); length > 1 && location->path[length - 1] == '/';)
        location->path[--length] = '\0';
    call->error_field = "path";
    return 0;
}

void location_done(struct location *location)
{
    free(location->path);
}
