#include "services/scheduler/place.h"

#include "lib/settings.h"
#include "schemas/shape.h"
#include "schemas/sql.h"

/* Of a row `n` of `nodes`, for a VM of $1 vCPUs and $2 MiB from snapshot $3, of machine $4. */
#define IS_OPEN \
    "NOT closed AND " NODE_IS_ALIVE " AND EXISTS (SELECT FROM leases WHERE node_id = n.id" \
    "  AND ends_at > now() AND leaving_since IS NULL)" \
    " AND EXISTS (SELECT FROM stores WHERE node_id = n.id AND " STORE_IS_ALIVE ")"
#define CAN_FETCH \
    "NOT EXISTS (SELECT FROM snapshots WHERE id = $3 AND NOT durable AND node_id <> n.id)"
#define CAN_RESTORE "($4::text IS NULL OR machines ? $4)"
#define HAS_ROOM "used_vcpu + $1 <= vcpu AND used_memory_mib + $2 <= memory_mib"

struct need {
    struct shape shape;
    const char *source, *machine;
};

static int wait_for_room(struct change *change, struct error *err)
{
    TRY(db_query(change->transaction, NULL, err,
                 "UPDATE operations SET progress = $2 WHERE id = $1 AND progress <> $2",
                 change_text(change, "op_id"), "waiting for room on a node"));
    return 0;
}

static int explain_refusal(struct change *change, const struct need *need, struct error *err)
{
    int64_t vcpu = need->shape.vcpu, memory_mib = need->shape.memory_mib;
    AUTO_ROWS PGresult *nodes = NULL;

    TRY(db_query(change->transaction, &nodes, err,
                 "SELECT count(*) alive, bool_or(vcpu >= $1 AND memory_mib >= $2) could_fit,"
                 "  bool_or(" CAN_FETCH ") could_fetch, bool_or(" CAN_RESTORE ") could_restore"
                 " FROM nodes n WHERE " IS_OPEN,
                 DECIMAL(vcpu), DECIMAL(memory_mib), need->source, need->machine));
    if (db_integer(nodes, 0, "alive") && !db_boolean(nodes, 0, "could_fit"))
        return fail(err, ENOSPC,
                    "no node is large enough for %ld vCPUs and %ld MiB; ask for less, or raise a "
                    "node's --cpu-overcommit or --memory-overcommit",
                    vcpu, memory_mib);
    if (change_integer(change, "op_age_ms") < setting_milliseconds(SETTING_QUEUE_TIMEOUT))
        return wait_for_room(change, err);
    if (!db_integer(nodes, 0, "alive"))
        return fail(err, ENOSPC, "no node is running and open");
    if (!db_boolean(nodes, 0, "could_fetch"))
        return fail(err, ENOSPC, "%s is not durable yet, and the one node that has it is away",
                    need->source);
    if (!db_boolean(nodes, 0, "could_restore"))
        return fail(err, ENOSPC,
                    "%s needs the VMM build, accelerator and CPU '%s', which no open node has",
                    need->source, need->machine);
    return fail(err, ENOSPC,
                "every node is full: none has room for %ld vCPUs and %ld MiB; delete a sandbox, or "
                "raise a node's --cpu-overcommit or --memory-overcommit",
                vcpu, memory_mib);
}

/* The organization's row stays locked. What Berth itself brings back had its share already. */
static int check_quota(struct change *change, const struct shape *shape, struct error *err)
{
    const char *org_id = change_text(change, "org_id");
    AUTO_ROWS PGresult *quota = NULL;
    AUTO_ROWS PGresult *used = NULL;
    int limited = change_text(change, "op_cause")
                      ? false
                      : db_query(change->transaction, &quota, err,
                                 "SELECT max_vcpu vcpu, max_memory_mib memory_mib FROM orgs"
                                 " WHERE id = $1 AND num_nonnulls(max_vcpu, max_memory_mib) > 0"
                                 " FOR NO KEY UPDATE",
                                 org_id);

    if (limited <= 0)
        return limited;
    TRY(db_query(change->transaction, &used, err,
                 "SELECT sum(vcpu) vcpu, sum(memory_mib) memory_mib FROM sandboxes"
                 " WHERE org_id = $1 AND node_id IS NOT NULL",
                 org_id));

    const struct {
        const char *column, *unit;
        int64_t wanted;
    } kinds[] = {{"vcpu", "vCPUs", shape->vcpu},
                 {"memory_mib", "MiB of memory", shape->memory_mib}};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        int64_t most = db_integer(quota, 0, kinds[i].column);
        int64_t taken = db_integer(used, 0, kinds[i].column);

        if (db_text(quota, 0, kinds[i].column) && taken + kinds[i].wanted > most)
            return fail(
                err, EDQUOT,
                "the organization may use %ld %s at once, and uses %ld; suspend or delete a "
                "sandbox, or ask the operator for more",
                most, kinds[i].unit, taken);
    }
    return 0;
}

int place_find_node(struct change *change, const struct snapshot *source, struct id *node_id,
                    struct error *err)
{
    struct need need = {{change_integer(change, "vcpu"), change_integer(change, "memory_mib"),
                         change_integer(change, "disk_mib")},
                        source->id.text};
    AUTO_ROWS PGresult *snapshot = NULL;
    AUTO_ROWS PGresult *node = NULL;

    TRY(check_quota(change, &need.shape, err));
    /* A sandbox may rest on a snapshot whose record has been deleted. */
    if (text_equal(source->type, "full")) {
        TRY(db_query(change->transaction, &snapshot, err,
                     "SELECT coalesce((SELECT machine FROM snapshots WHERE id = $1), $2) machine",
                     need.source, change_text(change, "machine")));
        need.machine = db_text(snapshot, 0, "machine");
    }

    int found = db_query(
        change->transaction, &node, err,
        "SELECT id FROM nodes n WHERE " IS_OPEN " AND " CAN_FETCH " AND " CAN_RESTORE
        " AND " HAS_ROOM " ORDER BY EXISTS (SELECT FROM snapshots WHERE id = $3 AND node_id = n.id)"
        "  OR EXISTS (SELECT FROM stores WHERE node_id = n.id AND $3 = ANY (held) AND $6) DESC,"
        "  warm ? $5 DESC, memory_mib - used_memory_mib DESC, id LIMIT 1 FOR NO KEY UPDATE",
        DECIMAL(need.shape.vcpu), DECIMAL(need.shape.memory_mib), need.source, need.machine,
        kind_name_of(need.source, &need.shape).text, DECIMAL(snapshot_is_taken(source)));
    if (found <= 0)
        return found ?: explain_refusal(change, &need, err);
    *node_id = id_copy(db_text(node, 0, "id"));
    return 1;
}
