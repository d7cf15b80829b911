#include "db/scheduler/sign_ins.h"

int db_sign_in_purge_expired(struct error *err)
{
    return db_delete_in_steps(
        err, "DELETE FROM sign_ins WHERE " NEXT_STEP_OF("sign_ins", "expires_at < now()"));
}
