#include "services/scheduler/snapshots/thinning.h"

#include "db/snapshots.h"
#include "lib/id.h"
#include "lib/service/settings.h"

#define SNAPSHOTS_PER_RUN 500

int thinning_run(struct error *err)
{
    static struct id last_sandbox_id;
    const struct id after = last_sandbox_id;
    AUTO_ROWS struct id_value_row *last = NULL;

    TRY(db_snapshot_seek_sandbox(after.text, SNAPSHOTS_PER_RUN, &last, err));
    last_sandbox_id = id_copy(last ? last->id : NULL);
    return db_snapshot_thin(after.text, last ? last->id : NULL,
                            setting_milliseconds(SETTING_CHECKPOINT_INTERVAL), err);
}
