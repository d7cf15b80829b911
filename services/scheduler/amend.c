#include "services/scheduler/amend.h"
#include "services/scheduler/lifecycle/sandbox.h"

/* The arguments are columns, and one that is null goes back to its default. */
int amend_record(struct change *change, struct error *err)
{
    int amended = untyped_query(
        change->transaction, NULL, err,
        "UPDATE sandboxes s SET updated_at = now(),"
        "  (metadata, network_policy, idle_policy, rolling, e2b, vcpu, memory_mib) ="
        "  (SELECT metadata, network_policy, coalesce(idle_policy, default_idle_policy()),"
        "    rolling, e2b, vcpu, memory_mib FROM jsonb_populate_record(s, $2))"
        " WHERE id = $1 AND (state = 'stopped' OR (vcpu, memory_mib) ="
        "  (SELECT vcpu, memory_mib FROM jsonb_populate_record(s, $2)))",
        change->sandbox_id, change_text(change, "op_arguments"));

    if (amended != 0)
        return amended < 0 ? amended : 0;
    return change_refuse(change, "conflict",
                         "only a stopped sandbox can be resized, and this one is %s",
                         change_text(change, "state"));
}
