#include "db/scheduler/build_logs.h"

int db_build_log_purge_finished(const char *age, struct error *err)
{
    return db_execute(NULL, err,
                      "DELETE FROM build_logs USING builds"
                      " WHERE id = build_id AND completed_at < now() - $1::interval",
                      age);
}
