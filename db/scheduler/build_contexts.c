#include "db/scheduler/build_contexts.h"

int db_build_context_purge_expired(struct error *err)
{
    return db_execute(NULL, err,
                      "DELETE FROM build_contexts WHERE expires_at < now() - interval '12 hours'");
}
