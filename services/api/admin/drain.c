#include "services/api/admin/drain.h"

#include "bus/bus.h"
#include "db/nodes.h"
#include "db/operations.h"
#include "db/snapshots.h"

/* An operation to run on every sandbox that a query finds. */
struct step {
    int (*list_sandboxes)(const char *node_id, struct drain_sandbox_row **rows, struct error *err);
    enum operation_kind kind;
    enum operation_cause cause;
    bool moves; /* the scheduler wakes each sandbox on another node at once */
};

struct progress {
    int remaining;
    json_t *failures;
};

static int start_operation(const struct step *step, const char *node_id,
                           const struct drain_sandbox_row *sandbox, struct error *err)
{
    json_auto_t *arguments =
        json_pack("{s:s,s:o*}", "node_id", node_id, "moves", step->moves ? json_true() : NULL);
    struct id id = id_new("op_");
    struct new_operation operation = {
        .id = id.text,
        .org_id = sandbox->org_id,
        .sandbox_id = sandbox->id,
        .kind = step->kind,
        .arguments = arguments,
        .cause = step->cause,
    };
    enum enqueue_outcome outcome;

    TRY(db_operation_enqueue(&operation, &outcome, err));
    if (outcome == ENQUEUE_DONE)
        bus_publish((struct publication){SANDBOX_REQUESTED,
                                         sandbox->id,
                                         {.trace_id = id.text, .org_id = sandbox->org_id},
                                         MESSAGE(sandbox_request, sandbox->id, id.text, step->kind,
                                                 operation_cause_name(step->cause))});
    return 0;
}

/* Starts the operation on each sandbox that has had no attempt yet, and adds to the progress. */
static int run_step(const struct step *step, const char *node_id, struct progress *progress,
                    struct error *err)
{
    AUTO_ROWS struct drain_sandbox_row *sandboxes = NULL;

    TRY(step->list_sandboxes(node_id, &sandboxes, err));
    for (size_t i = 0; i < db_row_count(sandboxes); i++) {
        const struct drain_sandbox_row *sandbox = &sandboxes[i];

        if (!sandbox->is_attempted)
            TRY(start_operation(step, node_id, sandbox, err));
        if (sandbox->has_failed)
            json_array_append_new(
                progress->failures,
                json_pack("{s:s,s:s}", "sandbox_id", sandbox->id, "message", sandbox->error));
        else
            progress->remaining++;
    }
    return 0;
}

/* The node is not done until the snapshots of its suspended sandboxes are durable. */
static int suspend_sandboxes(const char *node_id, bool moves, struct progress *progress,
                             struct error *err)
{
    struct step step = {
        .list_sandboxes = db_node_list_sandboxes_to_suspend,
        .kind = OP_SUSPEND,
        .cause = CAUSE_CLOSING,
        .moves = moves,
    };
    int uploads;

    TRY(run_step(&step, node_id, progress, err));
    TRY(db_snapshot_count_pending_uploads(node_id, &uploads, err));
    progress->remaining += uploads;
    return 0;
}

static int wake_sandboxes(const char *node_id, struct progress *progress, struct error *err)
{
    struct step step = {db_node_list_sandboxes_to_wake, OP_WAKE, CAUSE_OPENING};

    return run_step(&step, node_id, progress, err);
}

enum node_mode { MODE_OPEN, MODE_CLOSED, MODE_DRAINING };

static int set_mode(struct request *request, enum node_mode mode, struct error *err)
{
    const char *node_id = request_parameter(request, "node_id");
    json_auto_t *failures = json_array();
    struct progress progress = {.failures = failures};
    bool found;

    TRY(db_node_set_closed(node_id, mode != MODE_OPEN, mode == MODE_DRAINING, &found, err));
    if (!found)
        return refuse(request, err, NOT_FOUND, "there is no node '%s'", node_id);
    if (mode != MODE_OPEN)
        TRY(suspend_sandboxes(node_id, mode == MODE_DRAINING, &progress, err));
    if (mode != MODE_CLOSED)
        TRY(wake_sandboxes(node_id, &progress, err));
    return reply_json(
        request, 200,
        json_pack("{s:i,s:O}", "remaining", progress.remaining, "failures", failures));
}

int node_close(struct request *request, struct error *err)
{
    return set_mode(request, MODE_CLOSED, err);
}

int node_drain(struct request *request, struct error *err)
{
    return set_mode(request, MODE_DRAINING, err);
}

int node_open(struct request *request, struct error *err)
{
    return set_mode(request, MODE_OPEN, err);
}
