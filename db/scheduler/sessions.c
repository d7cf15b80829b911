#include "db/scheduler/sessions.h"

int db_session_purge_expired(struct error *err)
{
    return db_delete_in_steps(
        err, "DELETE FROM sessions WHERE " NEXT_STEP_OF("sessions", "expires_at < now()"));
}
