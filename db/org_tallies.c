#include "db/org_tallies.h"

int db_org_tally_merge_ended(struct error *err)
{
    return db_execute(
        NULL, err,
        "WITH ended AS (DELETE FROM org_tallies WHERE process <> 0"
        "  AND process NOT IN (SELECT pid FROM pg_stat_activity) RETURNING *)"
        " INSERT INTO org_tallies AS t SELECT org_id, 0, sum(sandboxes), sum(vcpu),"
        "  sum(memory_mib) FROM ended GROUP BY org_id ORDER BY org_id"
        " ON CONFLICT (org_id, process) DO UPDATE SET"
        "  sandboxes = t.sandboxes + excluded.sandboxes, vcpu = t.vcpu + excluded.vcpu,"
        "  memory_mib = t.memory_mib + excluded.memory_mib");
}
