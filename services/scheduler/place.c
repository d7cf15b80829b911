#include "services/scheduler/place.h"

#include "lib/settings.h"
#include "schemas/shape.h"
#include "schemas/sql.h"

static int explain_refusal(struct change *change, struct error *err)
{
    int64_t vcpu = change_integer(change, "vcpu"),
            memory_mib = change_integer(change, "memory_mib");
    AUTO_ROWS PGresult *nodes = NULL;

    TRY(db_query(change->transaction, &nodes, err,
                 "SELECT count(*) alive, bool_or(vcpu >= $1 AND memory_mib >= $2) could_fit FROM "
                 "nodes WHERE NOT closed AND " NODE_IS_ALIVE,
                 DECIMAL(vcpu), DECIMAL(memory_mib)));
    if (db_integer(nodes, 0, "alive") && !db_boolean(nodes, 0, "could_fit"))
        return fail(
            err, ENOSPC,
            "no node is large enough for %ld vCPUs and %ld MiB; ask for less, or raise a node's "
            "--cpu-overcommit or --memory-overcommit",
            vcpu, memory_mib);
    if (change_integer(change, "op_age_ms") < setting_milliseconds(SETTING_QUEUE_TIMEOUT))
        return db_query(change->transaction, NULL, err,
                        "UPDATE operations SET progress = $2 WHERE id = $1 AND progress <> $2",
                        change_text(change, "op_id"), "waiting for room on a node") < 0
                   ? failed(err)
                   : 0;
    if (!db_integer(nodes, 0, "alive"))
        return fail(err, ENOSPC, "no node is running");
    return fail(
        err, ENOSPC,
        "every node is full: none has room for %ld vCPUs and %ld MiB; delete a sandbox, or raise "
        "a node's --cpu-overcommit or --memory-overcommit",
        vcpu, memory_mib);
}

int place_find_node(struct change *change, const char *source, struct id *node_id,
                    struct error *err)
{
    struct shape shape = {change_integer(change, "vcpu"), change_integer(change, "memory_mib"),
                          change_integer(change, "disk_mib")};
    AUTO_ROWS PGresult *node = NULL;
    int found = db_query(
        change->transaction, &node, err,
        "SELECT id FROM nodes n WHERE NOT closed AND " NODE_IS_ALIVE
        "  AND NOT EXISTS (SELECT FROM snapshots WHERE id = $4 AND NOT durable AND node_id <> n.id)"
        "  AND used_vcpu + $1 <= vcpu AND used_memory_mib + $2 <= memory_mib"
        " ORDER BY id = (SELECT node_id FROM snapshots WHERE id = $4) DESC, warm ? $3 DESC,"
        "  memory_mib - used_memory_mib DESC LIMIT 1 FOR NO KEY UPDATE",
        DECIMAL(shape.vcpu), DECIMAL(shape.memory_mib), kind_name_of(source, &shape).text, source);

    if (found <= 0)
        return found ?: explain_refusal(change, err);
    *node_id = id_copy(db_text(node, 0, "id"));
    return 1;
}
