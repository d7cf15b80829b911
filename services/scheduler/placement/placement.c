#include "services/scheduler/placement/placement.h"

#include "common/shape.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"
#include "services/scheduler/periodic.h"
#include "services/scheduler/placement/shortlist.h"

/*
 * Of a row `n` of `nodes`, for a VM of $1 vCPUs and $2 MiB, from a snapshot that only node $3 has
 * (NULL if any can fetch it), of machine $4. That is a list of words, and a node needs them all.
 */
#define CAN_FETCH "($3::text IS NULL OR id = $3)"
#define CAN_RESTORE \
    "($4::text IS NULL OR EXISTS (SELECT FROM jsonb_array_elements_text(machines) offered" \
    "  WHERE string_to_array(offered, ' ') @> string_to_array($4, ' ')))"
/* The VM is of kind $5. Its snapshot $6 was taken on node $7; both are NULL for a template. */
/* clang-format off */
#define BEST_NODE(among) \
    "SELECT id FROM nodes n WHERE " among " AND " NODE_IS_OPEN " AND " CAN_FETCH " AND " CAN_RESTORE \
    " AND " NODE_HAS_ROOM("$1", "$2") " ORDER BY (id = $7 OR $6::text IS NOT NULL" \
    "    AND (SELECT $6 = ANY (held) FROM stores WHERE node_id = n.id)) IS true DESC, " \
    NODE_MERITS("$5") " LIMIT 1 FOR NO KEY UPDATE"
/* clang-format on */

struct need {
    struct shape shape;
    const struct snapshot *source;
    const char *machine, *taken_on, *only_on;
};

static int wait_for_room(struct change *change)
{
    db_defer(change->transaction,
             "UPDATE operations SET progress = $2 WHERE id = $1 AND progress <> $2",
             change_text(change, "op_id"), "waiting for room on a node");
    upkeep_note_queue();
    return 0;
}

static int explain_no_open_node(struct change *change, struct error *err)
{
    AUTO_RESULT PGresult *node = NULL;
    int unhealthy = untyped_query(change->transaction, &node, err,
                                  "SELECT id, " NODE_FAULT
                                  " fault FROM nodes n WHERE NOT closed AND " NODE_IS_ALIVE
                                  " AND " NODE_FAULT " IS NOT NULL ORDER BY id LIMIT 1");

    TRY(unhealthy);
    if (!unhealthy)
        return fail(err, ENOSPC, "no node is running and open");
    return fail(err, ENOSPC, "no node is running and open; %s is unhealthy: %s",
                untyped_text(node, 0, "id"), untyped_text(node, 0, "fault"));
}

static int explain_refusal(struct change *change, const struct need *need, struct error *err)
{
    int64_t vcpu = need->shape.vcpu, memory_mib = need->shape.memory_mib;
    AUTO_RESULT PGresult *nodes = NULL;

    TRY(untyped_query(change->transaction, &nodes, err,
                      "SELECT count(*) alive, bool_or(vcpu >= $1 AND memory_mib >= $2) could_fit,"
                      "  bool_or(" CAN_FETCH ") could_fetch, bool_or(" CAN_RESTORE
                      ") could_restore,"
                      "  CASE WHEN bool_and(no_space <> '') FILTER (WHERE " CAN_FETCH
                      " AND " CAN_RESTORE "  ) THEN max(no_space) END no_space"
                      " FROM nodes n WHERE " NODE_IS_OPEN,
                      DECIMAL(vcpu), DECIMAL(memory_mib), need->only_on, need->machine));
    if (untyped_integer(nodes, 0, "alive") && !untyped_boolean(nodes, 0, "could_fit"))
        return fail(err, ENOSPC,
                    "no node is large enough for %ld vCPUs and %ld MiB; ask for less, or raise a "
                    "node's --cpu-overcommit or --memory-overcommit",
                    vcpu, memory_mib);
    if (change_integer(change, "op_age_ms") < setting_milliseconds(SETTING_QUEUE_TIMEOUT))
        return wait_for_room(change);
    if (!untyped_integer(nodes, 0, "alive"))
        return explain_no_open_node(change, err);
    if (!untyped_boolean(nodes, 0, "could_fetch"))
        return fail(err, ENOSPC, "%s is not durable yet, and the one node that has it is away",
                    need->source->id.text);
    if (!untyped_boolean(nodes, 0, "could_restore"))
        return fail(err, ENOSPC,
                    "%s needs the VMM build, accelerator and CPU '%s', which no open node has",
                    need->source->id.text, need->machine);
    if (untyped_text(nodes, 0, "no_space"))
        return fail(err, ENOSPC, "no node has disk space for another sandbox: %s",
                    untyped_text(nodes, 0, "no_space"));
    return fail(err, ENOSPC,
                "every node is full: none has room for %ld vCPUs and %ld MiB; delete a sandbox, or "
                "raise a node's --cpu-overcommit or --memory-overcommit",
                vcpu, memory_mib);
}

/* The organization's row stays locked. What Berth itself brings back had its share already. */
static int check_quota(struct change *change, const struct shape *shape, struct error *err)
{
    const char *org_id = change_text(change, "org_id");
    AUTO_RESULT PGresult *quota = NULL;
    AUTO_RESULT PGresult *used = NULL;
    int limited =
        change_text(change, "op_cause") || !untyped_boolean(change->row, 0, "org_is_limited")
            ? false
            : untyped_query(change->transaction, &quota, err,
                            "SELECT max_vcpu vcpu, max_memory_mib memory_mib FROM orgs"
                            " WHERE id = $1 FOR NO KEY UPDATE",
                            org_id);

    if (limited <= 0)
        return limited;
    TRY(untyped_query(change->transaction, &used, err, "SELECT * FROM org_usage($1)", org_id));

    const struct {
        const char *column, *unit;
        int64_t wanted;
    } kinds[] = {{"vcpu", "vCPUs", shape->vcpu},
                 {"memory_mib", "MiB of memory", shape->memory_mib}};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        int64_t most = untyped_integer(quota, 0, kinds[i].column);
        int64_t taken = untyped_integer(used, 0, kinds[i].column);

        if (untyped_text(quota, 0, kinds[i].column) && taken + kinds[i].wanted > most)
            return fail(
                err, EDQUOT,
                "the organization may use %ld %s at once, and uses %ld; suspend or delete a "
                "sandbox, or ask the operator for more",
                most, kinds[i].unit, taken);
    }
    return 0;
}

static int find_best(struct change *change, const struct need *need, PGresult **node,
                     struct error *err)
{
    const struct snapshot *source = need->source;
    AUTO_FREE char *shortlist = shortlist_make(source, &need->shape);
    struct vm_kind kind = vm_kind_of(source->id.text, &need->shape);
    struct statement best = STATEMENT(
        BEST_NODE("id = ANY (string_to_array($8, ' ') || $7::text)"), DECIMAL(need->shape.vcpu),
        DECIMAL(need->shape.memory_mib), need->only_on, need->machine, kind.text,
        snapshot_is_taken(source) ? source->id.text : NULL, need->taken_on, shortlist);

    return db_run(change->transaction, node, err, best)
               ?: db_run(change->transaction, node, err,
                         (struct statement){BEST_NODE("true"), best.parameters, best.count - 1});
}

int place_find_node(struct change *change, const struct snapshot *source, struct id *node_id,
                    struct error *err)
{
    struct need need = {{change_integer(change, "vcpu"), change_integer(change, "memory_mib"),
                         change_integer(change, "disk_mib")},
                        source};
    AUTO_RESULT PGresult *snapshot = NULL;
    AUTO_RESULT PGresult *node = NULL;
    int found = 0;

    TRY(check_quota(change, &need.shape, err));
    if (snapshot_is_taken(source))
        TRY(found = untyped_query(change->transaction, &snapshot, err,
                                  "SELECT machine, node_id, durable FROM snapshots WHERE id = $1",
                                  source->id.text));
    if (found) {
        need.taken_on = untyped_text(snapshot, 0, "node_id");
        need.only_on = untyped_boolean(snapshot, 0, "durable") ? NULL : need.taken_on;
    }
    /* A sandbox may rest on a snapshot whose record has been deleted. */
    if (text_equal(source->type, "full"))
        need.machine =
            (found ? untyped_text(snapshot, 0, "machine") : NULL) ?: change_text(change, "machine");

    if ((found = find_best(change, &need, &node, err)) <= 0)
        return found ?: explain_refusal(change, &need, err);
    *node_id = id_copy(untyped_text(node, 0, "id"));
    return 1;
}
